// One photo in the grid, and its caption, which is fetched after the results.

import { go, linkTo } from "./address.js";
import { Latest } from "./api.js";
import { boxElement, colour, frame, ratio } from "./boxes.js";
import { element, fileName, onPlainClick, styled } from "./dom.js";
import { partsOf } from "./legend.js";

const [NARROWEST, WIDEST] = [0.55, 2.6];
const CAPTIONS_A_BATCH = 8;
const PAUSE_BEFORE_CAPTIONS = 150;

const captions = new Map();
const captioning = new Latest();

export class Card {
  constructor(photo, parts) {
    this.photo = photo;
    this.image = element("img", { alt: fileName(photo), decoding: "async", draggable: false });
    this.words = element("span", { className: "words", ariaHidden: "true" });
    const layer = element("div", { className: "layer" });
    for (const snippet of photo.snippets ?? []) {
      const covered = partsOf(snippet, parts);
      const box = boxElement(snippet.box, photo.size, colour(covered[0] ?? 0));
      box.title = snippet.text;
      box.dataset.parts = covered.join(" ");
      layer.append(box);
    }
    const cell = element("div", { className: "cell" }, frame(photo, this.image, layer));
    const about = element("div", { className: "about" }, this.words);
    if (photo.weak) about.prepend(element("span", { className: "badge", title: "A weak match" }, "weak"));
    if ("score" in photo) about.prepend(element("span", { className: "score", title: "Score" }, photo.score.toFixed(3)));
    this.link = element("a", { href: linkTo({ photo: photo.id }) }, cell, about);
    onPlainClick(this.link, () => go({ photo: photo.id }, { note: "from the grid" }));
    this.item = shaped(element("li", { className: photo.weak ? "card weak" : "card" }, this.link), ratio(photo));
    this.showCaption();
  }

  showCaption() {
    const caption = captions.get(this.photo.thumbnail);
    if (caption) this.image.alt = this.words.textContent = this.words.title = caption;
  }
}

const shaped = (item, shape) => styled(item, { "--shape": Math.min(WIDEST, Math.max(NARROWEST, shape)) });

export function placeholders() {
  return [1.5, 0.75, 1.33, 1.5, 1, 1.33, 1.5, 1.5, 0.75, 1.33, 1.5, 1].map((shape) =>
    shaped(element("li", { className: "card", ariaHidden: "true" }, element("div", { className: "cell skeleton" })), shape),
  );
}

export const stopCaptioning = () => captioning.cancel();

/** Where a caption cannot be had, the file's name stands in. */
export function fillCaptions(cards) {
  const pending = cards.filter((card) => !captions.has(card.photo.thumbnail));
  const fill = async (request) => {
    while (pending.length) {
      const batch = pending.slice(0, CAPTIONS_A_BATCH);
      const answers = await request("/api/captions", { id: batch.map((card) => card.photo.id) });
      pending.splice(0, batch.length).forEach((card, number) => {
        captions.set(card.photo.thumbnail, answers[number].caption ?? fileName(card.photo));
        card.showCaption();
      });
    }
  };
  const useNames = () => pending.forEach((card) => (card.words.textContent = fileName(card.photo)));
  captioning.run(fill, useNames, PAUSE_BEFORE_CAPTIONS);
}
