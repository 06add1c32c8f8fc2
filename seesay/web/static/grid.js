// The results of a search, or all photos, a page at a time.

import { current, go } from "./address.js";
import { Latest, photoPath } from "./api.js";
import { colour, lights, phraseElement, place, spaced } from "./boxes.js";
import { Card, fillCaptions, placeholders, stopCaptioning } from "./cards.js";
import { byId, counted, element, fileName, notice, styled } from "./dom.js";
import { queryParts } from "./legend.js";
import { status, withdrawRefresh } from "./status.js";
import { loadInTurn } from "./thumbnails.js";

const PAGE = 30;
const [grid, heading, count, message, more] = ["grid", "heading", "count", "notice", "more"].map(byId);
const loading = new Latest();
const nearTheEnd = new IntersectionObserver((seen) => seen.at(-1).isIntersecting && loadPage(), { rootMargin: "600px" });
let view = { key: null, cards: [] };

export const shownCards = () => view.cards;
export const partsOfQuery = (text) => (text === view.wanted.q ? view.parts : []);
export const isShort = () => view.cards.length < PAGE;

const plainHeading = ({ q, like }) => q || (like ? "Similar photos" : "Your photos");

export function show({ photo, ...wanted }) {
  if (JSON.stringify(wanted) === view.key) return;
  scrollTo(0, 0);
  if (!view.cards.length) {
    grid.replaceChildren(...placeholders());
    heading.textContent = plainHeading(wanted);
  }
  count.textContent = "Loading…";
  grid.ariaBusy = "true";
  message.hidden = true;
  reload();
}

export function reload() {
  const { photo, ...wanted } = current();
  const isSearch = Boolean(wanted.q.trim() || wanted.like);
  const isFiltered = Boolean(wanted.folder || wanted.after || wanted.before);
  view = { key: JSON.stringify(wanted), wanted, isSearch, isFiltered, cards: [], parts: [], offset: 0, complete: false };
  withdrawRefresh();
  loadPage();
}

function loadPage() {
  nearTheEnd.disconnect();
  stopCaptioning();
  loading.run(async (request) => {
    const { wanted, offset, isSearch } = view;
    const { folder, after, before, like } = wanted;
    const [answer, example] = await Promise.all([
      isSearch
        ? request("/api/search", { ...wanted, offset, k: PAGE })
        : request("/api/photos", { folder, after, before, offset, k: PAGE }),
      like && !offset ? request(photoPath(like)) : null,
    ]);
    if (!offset) begin(answer, example);
    add(answer);
  }, fail);
}

function begin({ query, results }, example) {
  grid.replaceChildren();
  if (example) return heading.replaceChildren(view.wanted.box ? "Things like" : "Photos like", exampleLink(example));
  if (!view.isSearch) return heading.replaceChildren(plainHeading(view.wanted));
  view.parts = queryParts(query, results);
  const phrases = view.parts.map(({ text }, number) => {
    const phrase = phraseElement(text, colour(number));
    lights(phrase, () => [phrase, ...grid.querySelectorAll(`[data-parts~="${number}"]`)]);
    return phrase;
  });
  heading.replaceChildren(...spaced(phrases));
}

/** The example photo, cut down to the box that was searched for. */
function exampleLink(photo) {
  const [width, height] = photo.size;
  const [x1, y1, x2, y2] = view.wanted.box ? view.wanted.box.split(",").map(Number) : [0, 0, width, height];
  const image = element("img", { src: photo.thumbnail, alt: fileName(photo) });
  place(image, [-x1, -y1, width - x1, height - y1], [x2 - x1, y2 - y1]);
  const open = () => go({ photo: photo.id }, { note: "from the grid" });
  const button = element("button", { type: "button", className: "example", onclick: open }, image);
  return styled(button, { "--ratio": Math.min(4, Math.max(0.5, (x2 - x1) / (y2 - y1))) });
}

function add({ results, more: hasMore }) {
  // While indexing goes on, a later page can repeat photos of an earlier one.
  const known = new Set(view.cards.map((card) => card.photo.id));
  const cards = results.filter((photo) => !known.has(photo.id)).map((photo) => new Card(photo, view.parts));
  view.cards.push(...cards);
  view.offset += PAGE;
  view.complete = !hasMore;
  grid.append(...cards.map((card) => card.item));
  grid.ariaBusy = "false";
  for (const card of cards) loadInTurn(card.image, card.photo.thumbnail);
  fillCaptions(view.cards);
  describe();
  if (hasMore) nearTheEnd.observe(more);
  dispatchEvent(new Event("gridchange"));
}

/** The count beside the heading, or why there is nothing to count. */
export function describe() {
  if (!view.offset || view.failed) return;
  count.textContent = view.cards.length ? summary() : "";
  message.hidden = view.cards.length > 0;
  if (!message.hidden) message.replaceChildren(...notice(whyEmpty()));
}

function summary() {
  const { cards, complete, isSearch, isFiltered } = view;
  const andMore = complete ? "" : " so far";
  if (!isSearch && !isFiltered) return `${Math.max(status.photos, cards.length).toLocaleString("en")}, newest first`;
  if (!isSearch) return counted(cards.length, "photo") + andMore;
  const weak = cards.filter((card) => card.photo.weak).length;
  if (weak === cards.length) return "Nothing matches well. These come nearest.";
  return weak ? `${counted(cards.length - weak, "good result")}, and weaker ones` : counted(cards.length, "result") + andMore;
}

function whyEmpty() {
  if (status.photos && view.isFiltered) {
    const onclick = () => byId("clear").click();
    const text = "No photos are in this folder and range of dates.";
    return { symbol: "search", title: "Nothing here", text, action: "Clear filters", onclick };
  }
  if (status.busy) {
    return { symbol: "photo", title: "Your photos are on their way", text: "They appear here as they are indexed." };
  }
  const text = status.folder
    ? `Nothing in ${status.folder} is indexed. You can still drop in a photo to caption it.`
    : "Start seesay with a folder, as in “seesay\u00a0serve\u00a0FOLDER”, or drop in a photo to caption it.";
  return { symbol: "photo", title: "No photos yet", text, action: "Choose a photo", onclick: () => byId("file").click() };
}

function fail(error) {
  view.failed = true;
  if (!view.offset) {
    grid.replaceChildren();
    heading.textContent = plainHeading(view.wanted);
  }
  grid.ariaBusy = "false";
  count.textContent = "";
  const onclick = () => {
    view.failed = false;
    loadPage();
  };
  message.replaceChildren(...notice({ symbol: "warning", title: "That did not work", text: error.message, action: "Try again", onclick }));
  message.hidden = false;
}
