// Draws a placed graph's edges and their labels.

import { svg } from "../dom.js";
import { LONGEST_LABEL } from "./layers.js";

export const LOOP_HEIGHT = 30;
const TIP = 7;

export function wires({ boxes, routes }, edges, size) {
  const labels = new Map();
  for (const { label, edge } of routes) labels.set(label, labels.get(label) || edge.strong);
  const loops = Map.groupBy(
    edges.filter((e) => e.source === e.target),
    (e) => e.source,
  );
  return svg(
    "svg",
    { ...size, "aria-hidden": "true" },
    routes.toSorted((a, b) => Boolean(a.edge.strong) - Boolean(b.edge.strong)).map(wire),
    [...loops].map(([id, each]) => loop(boxes.get(id), each)),
    [...labels].map(([box, strong]) => label(box, strong)),
  );
}

function wire({ edge, turned, stops }) {
  const [first, last] = [stops[0], stops.at(-1)];
  const [start, end] = [first.x + first.width / 2, last.x - last.width / 2];
  let d = `M${start} ${first.y}`;
  stops.slice(1).forEach((stop, n) => {
    const { y } = stops[n];
    const from = stops[n].right + (turned && n === 0 ? TIP : 0);
    const to = stop.left - (!turned && stop === last ? TIP : 0);
    const middle = (from + to) / 2;
    d += `H${from}C${middle} ${y} ${middle} ${stop.y} ${to} ${stop.y}`;
  });
  const tip = turned ? `M${start} ${first.y}l${TIP} -4v8z` : `M${end} ${last.y}l${-TIP} -4v8z`;
  return line(edge.strong, `${d}H${end}`, tip);
}

function loop({ x, y, node }, edges) {
  const top = y - node.height / 2;
  const text = edges.map((edge) => edge.label).join(", ");
  const strong = edges.some((edge) => edge.strong);
  const d = `M${x - 14} ${top}c0 -20 28 -20 28 -5`;
  return [line(strong, d, `M${x + 14} ${top}l-4 -7h8z`), words(text, x, top - 23, strong)];
}

function line(strong, d, tip) {
  return svg(strong ? "g.wire.strong" : "g.wire", svg("path", { d }), svg("path.tip", { d: tip }));
}

function label({ x, y, width, height, label }, strong) {
  const plate = { x: x - width / 2, y: y - height / 2, width, height, rx: height / 2 };
  return [svg("rect.plate", plate), words(label, x, y, strong)];
}

function words(text, x, y, strong) {
  const cut = text.length > LONGEST_LABEL ? `${text.slice(0, LONGEST_LABEL - 1)}…` : text;
  return svg(strong ? "text.strong" : "text", { x, y }, cut);
}
