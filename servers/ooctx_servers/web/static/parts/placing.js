// Gives each box of a graph's columns a place: few crossings, straight edges and no overlap.

const MARGIN = 16;
const ROW_GAP = 10;
const SWEEPS = 4;

/** Sets each box's `x`, `y` (its middle) and the `left` and `right` of its column. */
export function place(columns, gap) {
  for (const column of columns) column.forEach((box, n) => (box.y = n - column.length / 2));
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    for (const column of columns) arrange(column, "before");
    for (const column of columns.toReversed()) arrange(column, "after");
  }
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    for (const column of columns) stack(column, column.map(between));
  }
  for (const column of columns) stack(column, column.map(inLine));
  const boxes = columns.flat();
  const top = Math.min(...boxes.map((box) => box.y - box.height / 2));
  let left = MARGIN;
  for (const column of columns) {
    const right = left + Math.max(...column.map((box) => box.width));
    for (const box of column) {
      Object.assign(box, { left, right, x: (left + right) / 2, y: box.y - top + MARGIN });
    }
    left = right + gap;
  }
  const bottom = Math.max(...boxes.map((box) => box.y + box.height / 2));
  return { width: left - gap + MARGIN, height: bottom + MARGIN };
}

function mean(boxes) {
  return boxes.reduce((sum, box) => sum + box.y, 0) / boxes.length;
}

function between(box) {
  const sides = [box.before, box.after].filter((side) => side.length);
  return sides.length ? sides.reduce((sum, side) => sum + mean(side), 0) / sides.length : box.y;
}

/** A label keeps to the side where its edges fan out, and a chain runs straight. */
function inLine({ label, before, after, y }) {
  const fan = label && [before, after].find((side) => side.length > 1);
  if (fan) return mean(fan);
  if (before.length === 1 && before[0].after.length === 1) return before[0].y;
  return label && after[0].before.length === 1 ? after[0].y : y;
}

/** Orders a column by its neighbours on one side. */
function arrange(column, side) {
  const wishes = new Map(column.map((box) => [box, box[side].length ? mean(box[side]) : box.y]));
  column.sort((a, b) => wishes.get(a) - wishes.get(b));
  stack(
    column,
    column.map((box) => wishes.get(box)),
  );
}

/** Boxes that would overlap move as one block, to the mean of where they wish to be. */
function stack(column, wishes) {
  const blocks = [];
  const start = (block) => block.sum / block.size;
  let filled = 0;
  const offsets = column.map((box, n) => {
    const offset = filled + box.height / 2;
    filled += box.height + ROW_GAP;
    const block = { sum: wishes[n] - offset, size: 1 };
    while (blocks.length && start(blocks.at(-1)) > start(block)) {
      const above = blocks.pop();
      block.sum += above.sum;
      block.size += above.size;
    }
    blocks.push(block);
    return offset;
  });
  const starts = blocks.flatMap((block) => Array(block.size).fill(start(block)));
  column.forEach((box, n) => (box.y = starts[n] + offsets[n]));
}
