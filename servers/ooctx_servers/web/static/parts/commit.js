// What history and the feed both show of a commit: who, when and why, and what it did.

import { h } from "../dom.js";
import { moment } from "../format.js";
import { badge } from "./cells.js";

const TONES = { created: "good", updated: "plain", deleted: "bad" };

export function byline({ actor, time, reason, correlation }, lead) {
  const who = actor ? h("bdi.actor", actor) : h("span.blank", "no actor");
  return [
    h("div.byline", lead, who, h("time", { datetime: time }, moment(time))),
    reason && h("p.reason", h("bdi", reason)),
    correlation && h("p.blank", "Part of ", h("bdi", correlation)),
  ];
}

export function deeds({ kind, transitions }) {
  const moves = transitions.map((name) => badge(name, "state"));
  return kind === "updated" && moves.length ? moves : [badge(kind, TONES[kind]), moves];
}
