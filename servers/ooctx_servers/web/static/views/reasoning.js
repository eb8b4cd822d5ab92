// A note's chain of evidence, with what has changed since it was cited.

import { href } from "../address.js";
import { ask } from "../api.js";
import { h } from "../dom.js";
import { counted, moment, number } from "../format.js";
import { badge, diffs, tokenLink } from "../parts/cells.js";
import { chooser } from "../parts/chooser.js";
import { empty, heading, panel } from "../parts/states.js";

const DEEPEST_INDENT = 8;
const STATUSES = {
  unchanged: ["unchanged", "good"],
  changed: ["changed since", "warn"],
  gone: ["gone", "bad"],
};

export async function reasoning({ note }) {
  const first = await ask("notes");
  const top = heading(
    "Reasoning",
    "What agents concluded, what it rests on, and whether that still holds",
  );
  if (!first.count && !note) {
    const advice = ["An agent records one with ", h("code", "store.note(text, evidence=[…])"), "."];
    return [top, empty("No notes yet", advice)];
  }
  const link = (token) => href("reasoning", { note: token });
  const entry = ({ text, author, time }) => [
    h("bdi", text),
    h("span.blank", h("bdi", author), author && " · ", moment(time)),
  ];
  return [
    top,
    await chooser({ title: "Notes", route: "notes", first, chosen: note, link, entry, detail }),
  ];
}

async function detail(token) {
  const { steps, count } = await ask("why", { token });
  const lists = [h("ol.chain")];
  for (const each of steps) {
    const depth = Math.min(each.depth, DEEPEST_INDENT);
    if (depth === lists.length) lists.push(lists.at(-1).lastChild.appendChild(h("ol")));
    lists.length = depth + 1;
    lists[depth].append(h("li", step(each)));
  }
  const stale = steps.filter((each) => each.status !== "unchanged").length;
  const verdict = stale
    ? badge(`${counted(stale, "piece")} of evidence changed`, "warn")
    : badge(count > 1 ? "The evidence holds" : "It cites nothing", count > 1 ? "good" : "plain");
  const cut =
    steps.length < count &&
    h("p.notice", `The first ${number(steps.length)} of ${number(count)} steps`);
  return panel("Chain of evidence", verdict, cut, lists[0]);
}

function step({ token, depth, status, fields = [], card, note }) {
  const sure = note && note.confidence !== null && h("span.blank", `confidence ${note.confidence}`);
  return h(
    "div.step",
    { "data-status": status },
    note && h("p.claim", h("bdi", note.text)),
    note?.key_points.length > 0 &&
      h(
        "ul.points",
        note.key_points.map((point) => h("li", h("bdi", point))),
      ),
    h(
      "div.deed",
      tokenLink(token),
      note ? h("bdi.actor", note.author) : h("bdi", card?.label),
      sure,
      badge(card?.state, "state"),
      depth > 0 && badge(...STATUSES[status]),
    ),
    diffs(fields),
  );
}
