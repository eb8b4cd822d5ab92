// Frames for content, and what stands in them while it loads, is empty or has failed.

import { fill, h } from "../dom.js";

export function heading(title, ...about) {
  return h("header.heading", h("h1", title), h("p", about));
}

export function panel(title, aside, ...content) {
  const head = h("header", h("h2", title), aside && h("div.aside", aside));
  return h("section.panel", { "aria-label": title }, head, content);
}

export function empty(title, ...advice) {
  return h("div.empty", h("strong", title), h("p", advice));
}

export function failure(error, retry) {
  const words = (error.reason ?? "INTERNAL").toLowerCase().replaceAll("_", " ");
  const again = retry && error.reason === "UNAVAILABLE";
  return h(
    "div.failure",
    { role: "alert" },
    h("strong", words),
    h(error.reason === "QUERY_ERROR" ? "pre" : "p", error.message),
    again && h("button", { type: "button", onclick: retry }, "Try again"),
  );
}

/** A place for content that takes a request. Of loads that overlap, only the last is shown. */
export function slot(spec = "div") {
  const element = h(spec);
  let turn = 0;
  element.load = async (draw) => {
    const mine = ++turn;
    element.ariaBusy = "true";
    const content = await draw().catch((error) => failure(error, () => element.load(draw)));
    if (mine !== turn) return;
    element.ariaBusy = null;
    fill(element, content);
  };
  return element;
}

/** A button for further pages. `load(place)` adds one, and gives the place of the next or null. */
export function more(label, place, load) {
  if (place === null) return null;
  const button = h("button", { type: "button", onclick }, label);
  const holder = h("div.more", { tabindex: -1 }, button);
  async function onclick() {
    if (button.ariaBusy) return;
    button.ariaBusy = "true";
    holder.querySelector(".failure")?.remove();
    try {
      place = await load(place);
      if (place !== null) return;
      holder.focus({ preventScroll: true }); // so that Tab goes on from here
      fill(holder);
    } catch (error) {
      holder.append(failure(error));
    } finally {
      button.ariaBusy = null;
    }
  }
  return holder;
}

export function field(label, control) {
  return h("label.field", h("span", label), control);
}
