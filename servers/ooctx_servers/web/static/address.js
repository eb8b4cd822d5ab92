// The URL's fragment says what is shown: `#/entity?token=order:1&at=57`.

export function href(view, params = {}) {
  const given = Object.entries(params).filter(([, value]) => (value ?? "") !== "");
  const query = String(new URLSearchParams(given)).replaceAll("%3A", ":");
  return `#/${view}${query && `?${query}`}`;
}

export function current() {
  const [view, ...query] = location.hash.slice(2).split("?");
  return { view, params: Object.fromEntries(new URLSearchParams(query.join("?"))) };
}

/** Notes a change within a view, which draws that change itself. */
export function remember(view, params) {
  history.replaceState(history.state, "", href(view, params));
}

/** Like `remember`, for a change that the back button should undo. */
export function advance(view, params) {
  if (href(view, params) !== location.hash) history.pushState(null, "", href(view, params));
}

/** Text that is no number stays as it is, for the server to refuse. */
export function whole(text) {
  return /^\d+$/.test(text) ? Number(text) : text || undefined;
}
