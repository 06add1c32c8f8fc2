// The address bar holds all that the page shows, so links, reloads, back and forward need nothing else.

import { withQuery } from "./api.js";

const NAMES = ["q", "like", "box", "folder", "after", "before", "photo"];
const listeners = [];

export function current() {
  const query = new URLSearchParams(location.search);
  return Object.fromEntries(NAMES.map((name) => [name, query.get(name) ?? ""]));
}

export const linkTo = (changes) => withQuery("/", { ...current(), ...changes });

/** `note` is kept with the history's entry, as `history.state`. */
export function go(changes, { replace = false, note = null } = {}) {
  const link = linkTo(changes);
  history[replace || link === linkTo({}) ? "replaceState" : "pushState"](note, "", link);
  announce();
}

export function onChange(listener) {
  listeners.push(listener);
}

export function announce() {
  for (const listener of listeners) listener(current());
}

addEventListener("popstate", announce);
