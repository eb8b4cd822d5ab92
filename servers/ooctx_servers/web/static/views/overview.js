// Where a visit starts: the schema, each type with a few entities, and the newest commits.

import { href } from "../address.js";
import { ask } from "../api.js";
import { h } from "../dom.js";
import { counted, number, tint, total } from "../format.js";
import { chips } from "../parts/cells.js";
import { diagram } from "../parts/diagram.js";
import { feed } from "../parts/feed.js";
import { empty, heading, panel, slot } from "../parts/states.js";

export async function overview() {
  const { revision, types, links } = await ask("overview");
  const own = types.filter((type) => !type.builtIn);
  const count = types.reduce((sum, type) => sum + type.count, 0);
  const entities = types.some((type) => type.capped)
    ? `Over ${number(count)} entities`
    : counted(count, "entity", "entities");
  const recent = slot();
  recent.load(() => feed("Recent commits", { newest: 6 }));
  const advice = [
    "Load some with ",
    h("code", "ooctx import"),
    ", or try ",
    h("code", "ooctx demo"),
    ".",
  ];
  return [
    heading(
      "Overview",
      `${entities} of ${counted(types.length, "type")}, at revision ${number(revision)}`,
    ),
    h(
      "div.split",
      h(
        "div.stack",
        !count && empty("No entities yet", advice),
        links.length > 0 && schema(own, links),
        h("div.types", types.map(tile)),
      ),
      recent,
    ),
  ];
}

function schema(types, links) {
  const nodes = types.map((type) => {
    const face = h("a.face", { href: listed(type) }, h("span.caption", type.name));
    const element = h("div.node", { style: tint(type.name) }, face);
    return { id: type.name, width: type.name.length * 8.2 + 36, height: 32, element };
  });
  const names = new Set(types.map((type) => type.name));
  const edges = links.filter((link) => names.has(link.target));
  const graph = diagram();
  graph.draw(nodes, edges);
  return panel("Schema", null, graph.element);
}

function tile(type) {
  const title = h("a", { href: listed(type) }, h("h2", type.name), h("span.blank", total(type)));
  const body = type.count ? chips(type.samples) : h("span.blank", "None yet");
  return h("section.tile", { style: tint(type.name), title: type.comment || null }, title, body);
}

function listed({ prefix }) {
  return href("type", { name: prefix });
}
