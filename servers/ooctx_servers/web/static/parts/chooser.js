// A list of the newest notes or runs, beside the one that is chosen.

import { ask } from "../api.js";
import { h } from "../dom.js";
import { total } from "../format.js";
import { more, panel, slot } from "./states.js";

/** `route` gives pages, of which `first` is one. `entry` draws an item, and `detail` a token. */
export async function chooser({ title, route, first, chosen, link, entry, detail }) {
  const token = chosen ?? first[route][0].token;
  const items = (page) =>
    page[route].map((each) => {
      const marks = { href: link(each.token), "aria-current": each.token === token && "true" };
      return h("li", h("a", marks, entry(each)));
    });
  const list = h("ol.choices", items(first));
  async function extend(offset) {
    const page = await ask(route, { offset, at: first.revision });
    list.append(...items(page));
    return page.next;
  }
  const shown = slot();
  await shown.load(() => detail(token));
  return h("div.split", shown, panel(title, total(first), list, more("Older", first.next, extend)));
}
