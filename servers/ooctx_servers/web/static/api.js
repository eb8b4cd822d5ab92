// Asks the server. The API key stays in this tab's session, and travels only in a header.

const KEY = "ooctx.key";
const RETRIES = 3;
const LONGEST_WAIT_SECONDS = 3;

export const key = {
  get: () => sessionStorage.getItem(KEY),
  set: (secret) => sessionStorage.setItem(KEY, secret),
  forget: () => sessionStorage.removeItem(KEY),
};

export class Failure extends Error {
  constructor(reason, message) {
    super(message);
    this.reason = reason;
  }
}

export async function ask(route, args = {}, retries = RETRIES) {
  const secret = key.get();
  const response = await send(route, args, secret);
  if (response.ok) return response.json();
  const wait = Number(response.headers.get("Retry-After"));
  if (response.status === 429 && retries && wait <= LONGEST_WAIT_SECONDS) {
    await pause(wait);
    return ask(route, args, retries - 1);
  }
  const body = await response.json().catch(() => ({}));
  const message = body.error_description ?? `${response.status} ${response.statusText}`;
  // A late refusal says nothing of a key that was typed since.
  if (response.status === 401 && secret === key.get()) {
    dispatchEvent(new CustomEvent("locked", { detail: message }));
  }
  throw new Failure(body.error ?? "UNAVAILABLE", message);
}

export function pause(seconds) {
  return new Promise((resolve) => setTimeout(resolve, seconds * 1000));
}

async function send(route, args, secret) {
  const headers = { "Content-Type": "application/json" };
  if (secret) headers.Authorization = `Bearer ${secret}`;
  try {
    return await fetch(`api/${route}`, { method: "POST", headers, body: JSON.stringify(args) });
  } catch {
    throw new Failure("UNAVAILABLE", "The inspector doesn't answer. Is `ooctx ui` still running?");
  }
}
