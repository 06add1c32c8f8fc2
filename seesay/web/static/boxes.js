// Photos with boxes on them, and the phrases that go with the boxes.

import { element, styled } from "./dom.js";

const PALETTE = ["#ffd23f", "#4cc9ff", "#ff7eb6", "#6ee87a", "#ff9442", "#b79cff", "#3df0d5", "#ff6b61", "#d4f542", "#f279f2"];

export const colour = (number) => PALETTE[number % PALETTE.length];
export const ratio = ({ size: [width, height] }) => width / height;
export const area = ([x1, y1, x2, y2]) => (x2 - x1) * (y2 - y1);

export function frame(photo, image, ...layers) {
  const made = styled(element("div", { className: "frame" }, image, ...layers), { "--ratio": ratio(photo) });
  image.addEventListener("error", () => made.classList.add("broken"));
  return made;
}

/** In percent, so that the box stays on its pixels at any width. */
export function place(target, [x1, y1, x2, y2], [width, height]) {
  const percent = (part, whole) => `${(100 * part) / whole}%`;
  return styled(target, {
    left: percent(x1, width),
    top: percent(y1, height),
    width: percent(x2 - x1, width),
    height: percent(y2 - y1, height),
  });
}

export function boxElement(box, size, boxColour) {
  const share = area(box) / area([0, 0, ...size]);
  const made = place(element("div", { className: share === 1 ? "box whole" : "box" }), box, size);
  // Small boxes lie on top, so that each can be pointed at.
  return styled(made, { "--colour": boxColour, "z-index": Math.round(1000 * (1 - share)) });
}

export function phraseElement(text, phraseColour) {
  return styled(element("span", { className: "phrase", tabIndex: 0 }, text), { "--colour": phraseColour });
}

export const spaced = (elements) => elements.flatMap((one, number) => (number ? [" ", one] : [one]));

/** Pointing at or focusing `source` lights all that `targets()` returns. */
export function lights(source, targets) {
  const light = (on) => () => targets().forEach((target) => target.classList.toggle("lit", on));
  for (const name of ["mouseenter", "focus"]) source.addEventListener(name, light(true));
  for (const name of ["mouseleave", "blur"]) source.addEventListener(name, light(false));
}
