// A slider over the store's revisions, with a mark at each of an entity's versions.

import { fill, h } from "../dom.js";
import { number } from "../format.js";

const SETTLE_MILLISECONDS = 60;

/** `travel` gets a revision, or undefined for the present. `set` moves the slider alone. */
export function slider({ first, head, versions }, travel) {
  const range = { type: "range", min: first, max: head, disabled: first === head };
  const input = h("input", { ...range, "aria-label": "Revision", oninput });
  const words = h("output");
  const kept = versions.filter(({ revision }) => revision >= first);
  const marks = kept.map(({ revision }) =>
    h("i", { style: { left: `${(100 * (revision - first)) / (head - first || 1)}%` } }),
  );
  let waiting;

  function oninput() {
    const at = input.valueAsNumber === head ? undefined : input.valueAsNumber;
    set(at);
    clearTimeout(waiting);
    waiting = setTimeout(() => input.isConnected && travel(at), SETTLE_MILLISECONDS);
  }

  function set(at) {
    input.value = at ?? head;
    const place = at === undefined ? "now" : `of ${number(head)}`;
    fill(words, "Revision ", h("b", number(at ?? head)), " ", h("span.blank", place));
    words.classList.toggle("past", at !== undefined);
  }

  return { element: h("div.slider", h("div.track", h("div.marks", marks), input), words), set };
}
