// Asks for an API key.

import { key } from "../api.js";
import { h } from "../dom.js";
import { failure, field, heading } from "../parts/states.js";

/** `refusal` says why the last key wasn't taken, if there was one. */
export function locked(refusal, retry) {
  const shape = {
    pattern: String.raw`\s*[!-~]+\s*`,
    title: "The line that `ooctx keys create` printed",
  };
  // It has no name, so that no form could ever put it in a URL.
  const input = h("input.code", {
    type: "password",
    autocomplete: "off",
    required: true,
    autofocus: true,
    ...shape,
  });
  function onsubmit(event) {
    event.preventDefault();
    key.set(input.value.trim());
    retry();
  }
  return h(
    "div.narrow.stack",
    { id: "locked" },
    heading(
      "This store needs a key",
      "You will see what its role may read. This tab forgets it when it closes.",
    ),
    h("form.panel.controls", { onsubmit }, field("API key", input), h("button.primary", "Open")),
    refusal && failure({ reason: "REFUSED", message: refusal }),
  );
}
