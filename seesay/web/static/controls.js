// The search field and the filters. They write to the address, and are filled from it.

import { current, go } from "./address.js";
import { Latest } from "./api.js";
import { byId, element, isTyping, onPlainClick } from "./dom.js";

const PAUSE_IN_TYPING = 300;
const NO_FILTERS = { folder: "", after: "", before: "" };
const [query, folder, after, before, clear] = ["query", "folder", "after", "before", "clear"].map(byId);
const listing = new Latest();
let typingTimer;

/** One query makes one entry in the history, however many pauses it is typed with. */
function search(note) {
  clearTimeout(typingTimer);
  const q = query.value.trim();
  go({ q, like: "", box: "" }, { replace: history.state === "typing" && q.startsWith(current().q), note });
}

query.addEventListener("input", () => {
  clearTimeout(typingTimer);
  typingTimer = setTimeout(() => query.value.trim() !== current().q && search("typing"), PAUSE_IN_TYPING);
});
byId("search").addEventListener("submit", (event) => {
  event.preventDefault();
  search(null);
  if (matchMedia("(pointer: coarse)").matches) query.blur();
});
for (const input of [folder, after, before]) {
  // A year that is half typed is a valid date, such as 0020-01-01.
  input.addEventListener("change", () => (input === folder || !input.value.startsWith("0")) && go({ [input.id]: input.value }));
}
clear.addEventListener("click", () => go(NO_FILTERS));
onPlainClick(byId("home"), () => go({ q: "", like: "", box: "", ...NO_FILTERS }));
addEventListener("keydown", (event) => {
  if (event.key !== "/" || isTyping(event)) return;
  event.preventDefault();
  query.focus();
  query.select();
});

export function show(state) {
  clearTimeout(typingTimer);
  if (query.value.trim() !== state.q) query.value = state.q;
  folder.value = state.folder;
  showDay(after, state.after, false);
  showDay(before, state.before, true);
  clear.hidden = !(state.folder || state.after || state.before);
}

/** The address may name a year or a month, where a date field needs its first or last day. */
function showDay(input, period, isEnd) {
  const [year, month, day] = period.split("-").map(Number);
  const date = new Date(day ? period : isEnd ? Date.UTC(year, month || 12, 0) : Date.UTC(year, (month || 1) - 1));
  const value = period ? (date.toJSON()?.slice(0, 10) ?? "") : "";
  if (input.value !== value) input.value = value;
  input.classList.toggle("set", Boolean(value));
}

export function listFolders() {
  const list = async (request) => {
    const folders = await request("/api/folders");
    const options = folders.map(({ id, name, photos }) => element("option", { value: id }, `${name} (${photos})`));
    folder.replaceChildren(folder.options[0], ...options);
    folder.value = current().folder;
    folder.disabled = !folders.length;
  };
  listing.run(list, () => (folder.disabled = true));
}
