// A graph on the page: nodes are elements laid over SVG edges, and the arrow keys move among them.

import { fill, h, style } from "../dom.js";
import { layers } from "./layers.js";
import { place } from "./placing.js";
import { LOOP_HEIGHT, wires } from "./wires.js";

const WIRED_GAP = 34;
const SMALLEST_SCALE = 0.72;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** `draw(nodes, edges)` may be called again. A node has `id`, `width`, `height` and `element`. */
export function diagram() {
  const stage = h("div.stage");
  const frame = h("div.frame", stage);
  const element = h("div.diagram", { onkeydown }, frame);
  let size = { width: 0, height: 0 };
  let placed = [];
  let opened = false;

  function draw(nodes, edges) {
    const looping = new Set(edges.filter((e) => e.source === e.target).map((e) => e.source));
    const graph = layers(nodes, edges);
    for (const id of looping) graph.boxes.get(id).height += LOOP_HEIGHT;
    size = edges.length ? place(graph.columns, WIRED_GAP) : place(grid(graph.columns[0]), 8);
    for (const id of looping) graph.boxes.get(id).y += LOOP_HEIGHT / 2;
    placed = [...graph.boxes.values()].sort((a, b) => a.x - b.x || a.y - b.y);
    for (const { x, y, node } of placed) {
      const { width, height } = node;
      const corner = { left: Math.round(x - width / 2), top: Math.round(y - height / 2) };
      style(node.element, pixels({ ...corner, width, height }));
    }
    fill(
      stage,
      wires(graph, edges, size),
      placed.map((box) => box.node.element),
    );
    fit();
  }

  function fit() {
    const scale = Math.max(SMALLEST_SCALE, Math.min(1, element.clientWidth / size.width));
    style(stage, { ...pixels(size), scale });
    style(frame, pixels({ width: Math.floor(size.width * scale), height: size.height * scale }));
  }

  function onkeydown(event) {
    const from = placed.find((box) => box.node.element.contains(event.target));
    if (!from || !Object.hasOwn(ARROWS, event.key) || event.altKey || event.metaKey) return;
    event.preventDefault();
    const [across, down] = ARROWS[event.key];
    const ahead = placed.filter((box) =>
      across ? (box.x - from.x) * across > 0 : box.x === from.x && (box.y - from.y) * down > 0,
    );
    const distance = (box) => Math.abs(box.x - from.x) * 1000 + Math.abs(box.y - from.y);
    const [nearest] = ahead.sort((a, b) => distance(a) - distance(b));
    if (nearest) focus(nearest.node.element);
  }

  /** One that is too wide opens at its root or its present state. */
  function resized() {
    fit();
    if (opened || !element.clientWidth) return;
    opened = true;
    const marked = placed.find((box) => box.node.element.matches(".root, [aria-current]"));
    const share = (marked?.x ?? 0) / size.width;
    element.scrollLeft = share * element.scrollWidth - element.clientWidth / 2;
  }

  // In the next frame, since fitting changes the height that is being observed.
  new ResizeObserver(() => requestAnimationFrame(resized)).observe(element);
  return { element, draw };
}

export function focus(node) {
  (node.querySelector("a, button") ?? node).focus();
}

/** Nodes with no edges would otherwise make one long column. */
function grid(boxes) {
  const columns = Math.min(5, Math.ceil(Math.sqrt(boxes.length)));
  return [...Map.groupBy(boxes, (_, n) => n % columns).values()];
}

function pixels(lengths) {
  return Object.fromEntries(Object.entries(lengths).map(([name, value]) => [name, `${value}px`]));
}
