// Sorts a directed graph into columns, so that its edges run from left to right.
//
// Nodes take the even columns. An edge has a waypoint in each column that it crosses, and one of
// those holds its label. Like edges into or out of one node share that label.

const LABEL_HEIGHT = 18;
const LETTER_WIDTH = 6.3;
export const LONGEST_LABEL = 24;

/** Nodes have `id`, `width` and `height`, and edges `source`, `target` and `label`. */
export function layers(nodes, edges) {
  const boxes = new Map(nodes.map((node) => [node.id, box({ ...node, node })]));
  const arcs = acyclic(
    boxes,
    edges.filter((edge) => edge.source !== edge.target),
  );
  rank(arcs);
  const all = [...boxes.values()];
  const routes = bundles(arcs).flatMap((bundle) => route(bundle, all));
  const columns = [];
  for (const each of all) (columns[each.column] ??= []).push(each);
  return { boxes, routes, columns: columns.filter(Boolean) };
}

function box(given) {
  return { width: 0, height: 0, column: 0, before: [], after: [], ...given };
}

/** The edges in the order of their sources, with those that close a cycle turned round. */
function acyclic(boxes, edges) {
  const leaving = Map.groupBy(edges, (edge) => edge.source);
  const finished = new Map();
  const seen = new Set();
  function visit(id) {
    if (seen.has(id)) return;
    seen.add(id);
    for (const edge of leaving.get(id) ?? []) visit(edge.target);
    finished.set(id, finished.size);
  }
  for (const id of boxes.keys()) visit(id);
  const arcs = edges.map((edge) => {
    const turned = finished.get(edge.source) < finished.get(edge.target);
    const [from, to] = turned ? [edge.target, edge.source] : [edge.source, edge.target];
    return { edge, turned, from: boxes.get(from), to: boxes.get(to), order: -finished.get(from) };
  });
  return arcs.sort((a, b) => a.order - b.order);
}

/** As far left as its sources allow, and then beside its targets if it has more of those. */
function rank(arcs) {
  for (const { from, to } of arcs) to.column = Math.max(to.column, from.column + 2);
  const entering = Map.groupBy(arcs, (arc) => arc.to);
  for (const [from, leaving] of [...Map.groupBy(arcs, (arc) => arc.from)].reverse()) {
    if (leaving.length >= (entering.get(from)?.length ?? 0)) {
      from.column = Math.min(...leaving.map((arc) => arc.to.column)) - 2;
    }
  }
}

function bundles(arcs) {
  const name = (arc, end) => JSON.stringify([end, arc[end].id, arc.edge.label, arc.turned]);
  const [into, outOf] = ["to", "from"].map((end) => Map.groupBy(arcs, (arc) => name(arc, end)));
  for (const arc of arcs) {
    const fansOut = outOf.get(name(arc, "from")).length > into.get(name(arc, "to")).length;
    arc.shared = fansOut ? "from" : "to";
  }
  return [...Map.groupBy(arcs, (arc) => name(arc, arc.shared)).values()];
}

/** The boxes that each edge of a bundle passes through. New ones are added to `all`. */
function route(bundle, all) {
  const [{ edge, shared, from, to }] = bundle;
  const width = Math.min(edge.label.length, LONGEST_LABEL) * LETTER_WIDTH + 12;
  const column = shared === "to" ? to.column - 1 : from.column + 1;
  const label = box({ label: edge.label, column, width, height: LABEL_HEIGHT });
  const waypoints = new Map([[column, label]]);
  const routes = bundle.map((arc) => {
    const stops = [arc.from];
    for (let at = arc.from.column + 1; at < arc.to.column; at++) {
      if (!waypoints.has(at)) waypoints.set(at, box({ column: at }));
      stops.push(waypoints.get(at));
    }
    stops.push(arc.to);
    stops.slice(1).forEach((stop, n) => join(stops[n], stop));
    return { edge: arc.edge, turned: arc.turned, stops, label };
  });
  all.push(...waypoints.values());
  return routes;
}

function join(left, right) {
  if (left.after.includes(right)) return;
  left.after.push(right);
  right.before.push(left);
}
