// A state machine, with the present state and the transitions that leave it marked.

import { h } from "../dom.js";
import { diagram } from "./diagram.js";
import { panel } from "./states.js";

export function machine({ field, initial, transitions }, present) {
  const states = new Set([...initial, ...transitions.flatMap((move) => [...move.from, move.to])]);
  const nodes = [...states].map((id) => {
    const marks = {
      "aria-current": id === present && "true",
      "data-initial": initial.includes(id),
    };
    const element = h("div.node.status", marks, id);
    return { id, width: Math.max(84, id.length * 7.4 + 30), height: 32, element };
  });
  const edges = transitions.flatMap(({ name, from, to }) =>
    from.map((source) => ({ source, target: to, label: name, strong: source === present })),
  );
  const graph = diagram();
  graph.draw(nodes, edges);
  const open = transitions.filter((move) => move.from.includes(present));
  const last = present && !open.length && h("li.blank", `No transition leaves ${present}.`);
  return panel(
    "State machine",
    h("code", field),
    graph.element,
    h("ul.moves", open.map(move), last),
  );
}

function move({ name, to, sets, guard }) {
  return h(
    "li",
    h("span.badge.state", name),
    h("span", h("span.blank", "to "), h("code", to)),
    sets.length > 0 && h("span", h("span.blank", "sets "), h("code", sets.join(", "))),
    guard && h("span", h("span.blank", "if "), h("code", guard)),
  );
}
