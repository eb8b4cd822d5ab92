// What an agent would be given: a pack's text, and what its budget kept and dropped.

import { remember, whole } from "../address.js";
import { ask } from "../api.js";
import { h } from "../dom.js";
import { counted, number } from "../format.js";
import { badge, chips } from "../parts/cells.js";
import { roleControls } from "../parts/roles.js";
import { empty, field, heading, panel, slot } from "../parts/states.js";

const SETTLE_MILLISECONDS = 80;

export async function pack(params) {
  const input = (name, more) => h("input", { name, value: params[name], ...more });
  const numeric = { type: "number", min: 0 };
  const roots = input("roots", {
    class: "code",
    placeholder: "order:10248 /global/**",
    autofocus: !params.roots,
  });
  const budget = input("budget", {
    ...numeric,
    max: 200000,
    required: true,
    value: params.budget ?? 1000,
  });
  const range = { type: "range", min: 100, max: 8000, step: 50, value: budget.value };
  const dial = h("input", { ...range, "aria-label": "Budget slider", oninput });
  const role = roleControls(await ask("roles"), params);
  const form = h(
    "form.panel.controls",
    { onsubmit, onchange: (event) => event.target.matches("select") && form.requestSubmit() },
    field("Tokens to start from", roots),
    field("Budget", budget),
    dial,
    field("Depth", input("depth", { ...numeric, placeholder: "2" })),
    field("At revision", input("at", { ...numeric, placeholder: "now" })),
    h("div.break"),
    field("Focus", input("focus", { placeholder: "The words that matter most" })),
    role.elements,
    h("button.primary", "Pack"),
  );
  const answer = slot();
  let waiting;

  function oninput() {
    budget.value = dial.value;
    clearTimeout(waiting);
    waiting = setTimeout(() => form.isConnected && form.requestSubmit(), SETTLE_MILLISECONDS);
  }

  function onsubmit(event) {
    event.preventDefault();
    dial.value = budget.value;
    remember("pack", Object.fromEntries(new FormData(form)));
    run();
  }

  function run() {
    const given = Object.fromEntries(new FormData(form));
    const request = {
      roots: given.roots.split(/\s+/).filter(Boolean),
      budget: whole(given.budget),
      depth: whole(given.depth),
      at: whole(given.at),
      focus: given.focus || undefined,
      ...role.chosen(),
    };
    const advice =
      "Name an entity, a handoff or a glob of facts, or choose “Pack it” on an entity.";
    answer.load(async () =>
      request.roots.length
        ? preview(await ask("pack", request), request)
        : empty("Nothing to pack yet", advice),
    );
  }

  run();
  return [
    heading("Pack", "What an agent would read, within a budget"),
    h("div.stack", form, answer),
  ];
}

function preview(made, { budget, at }) {
  const unit = made.tokenizer === "bytes" ? "bytes" : `${made.tokenizer} tokens`;
  const used = [
    h("span", { role: "status" }, `${number(made.tokens)} of ${number(budget)} ${unit}`),
    h("span.gauge", { style: { "--used": `${(100 * made.tokens) / budget}%` } }),
  ];
  const omitted = Object.entries(made.omitted);
  const lost = omitted.reduce((sum, [, count]) => sum + count, 0);
  const named = (cards, count) =>
    h("div.chips", chips(cards, at), cards.length < count && h("span.blank", "and more"));
  const badges = omitted.map(([type, count]) => badge(`${number(count)} ${type}`, "warn"));
  const kinds = h("div.chips", badges);
  const entities = (count) => counted(count, "entity", "entities");
  return h(
    "div.split",
    panel("Text", used, h("pre.pack.scrolls", { tabindex: 0 }, made.text)),
    h(
      "div.stack.sorted",
      panel("Kept", entities(made.included), named(made.kept, made.included)),
      lost
        ? panel("Dropped", `at least ${entities(lost)}`, kinds, named(made.dropped, lost))
        : panel("Dropped", null, h("div.chips.blank", "Nothing: all that is in reach fits.")),
    ),
  );
}
