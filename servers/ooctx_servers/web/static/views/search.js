// What goes by a token, an id or a name, or holds some words.

import { ask } from "../api.js";
import { h } from "../dom.js";
import { counted } from "../format.js";
import { badge, chip } from "../parts/cells.js";
import { empty, heading, panel } from "../parts/states.js";

export async function search({ text = "" }) {
  const { hits } = await ask("search", { text });
  const items = hits.map((hit) =>
    h(
      "li",
      chip(hit),
      badge(hit.state, "state"),
      hit.text !== hit.label && h("bdi.blank", hit.text),
    ),
  );
  items[0]?.querySelector("a").setAttribute("autofocus", "");
  const advice = [
    "It looks at tokens, ids, and the fields that the schema marks ",
    h("code", "alias"),
    " or ",
    h("code", "search"),
    ".",
  ];
  return [
    heading("Search", h("bdi", text)),
    hits.length
      ? panel("Best matches", counted(hits.length, "hit"), h("ol.hits", items))
      : empty("Nothing matches", advice),
  ];
}
