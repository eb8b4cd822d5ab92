// The feed, on a page of its own.

import { h } from "../dom.js";
import { feed } from "../parts/feed.js";
import { heading } from "../parts/states.js";

export async function commits() {
  return h(
    "div.narrow",
    heading("Commits", "Who changed what, and why"),
    await feed("Newest first"),
  );
}
