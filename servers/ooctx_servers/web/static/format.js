// Words for numbers and times.

export const number = (value) => value.toLocaleString("en");

export const counted = (count, one, many = `${one}s`) =>
  `${number(count)} ${count === 1 ? one : many}`;

/** The server stops counting at a cap. */
export const total = ({ count, capped }) => number(count) + (capped ? "+" : "");

export const moment = (iso) =>
  new Date(iso).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });

/** The style that gives a type its colour, the same on every page. */
export function tint(type) {
  let hash = 7;
  for (const letter of type) hash = (hash * 4037 + letter.codePointAt(0)) % 9973;
  return { "--hue": hash % 360 };
}
