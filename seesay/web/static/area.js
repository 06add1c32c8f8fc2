// The user's own box on the large photo: drawn with a mouse, or added with a button and moved by touch or keys.

import { go } from "./address.js";
import { Latest, photoPath } from "./api.js";
import { place } from "./boxes.js";
import { byId, element, errorText, skeleton } from "./dom.js";
import { activate, layers } from "./layers.js";

const KEY_STEP = 0.02;
const SMALLEST_DRAG = 8;
const PAUSE_AFTER_A_KEY = 400;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const BY_TOUCH = matchMedia("(pointer: coarse)").matches;
const HELP = {
  none: `${BY_TOUCH ? "Add a box" : "Drag on the photo"} to caption any part of it, or to search for things like it.`,
  some: BY_TOUCH ? "Drag the box or its corners." : "Drag it, or use the arrow keys. With Shift they resize it.",
};

const [caption, help, add, remove, search] = ["caption", "help", "add", "remove", "search"].map((name) => byId(`area-${name}`));
const shade = element("div", { className: "shade" });
const outline = element("div", { className: "area", tabIndex: 0, role: "application", ariaLabel: "Your box" });
outline.setAttribute("aria-describedby", help.id);
// A corner is named by the places of its x and y in [x1, y1, x2, y2].
for (const corner of ["01", "21", "03", "23"]) {
  outline.appendChild(element("span", { className: "handle" })).dataset.corner = corner;
}
const captioning = new Latest();
let photo, frame, box;

export function showArea(shown, shownFrame) {
  [photo, frame] = [shown, shownFrame];
  frame.addEventListener("pointerdown", drag);
  frame.append(outline);
  setBox(null);
}

function setBox(edges) {
  box = edges;
  captioning.cancel();
  caption.replaceChildren(...(box ? [skeleton()] : []));
  help.textContent = box ? HELP.some : HELP.none;
  outline.hidden = remove.hidden = search.hidden = !box;
  add.hidden = Boolean(box);
  layers.area.replaceChildren(...(box ? [shade] : []));
  if (!box) return;
  for (const target of [outline, shade]) place(target, box, photo.size);
  activate("area");
}

const clamp = (value, least, most) => Math.min(most, Math.max(least, value));

/** Whole pixels inside the photo, in order, and at least one apart. */
function tidy([xa, ya, xb, yb]) {
  const span = (a, b, side) => {
    const low = clamp(Math.round(Math.min(a, b)), 0, side - 1);
    return [low, clamp(Math.round(Math.max(a, b)), low + 1, side)];
  };
  const [[x1, x2], [y1, y2]] = [span(xa, xb, photo.size[0]), span(ya, yb, photo.size[1])];
  return [x1, y1, x2, y2];
}

function moved([x1, y1, x2, y2], [right, down]) {
  const [dx, dy] = [clamp(right, -x1, photo.size[0] - x2), clamp(down, -y1, photo.size[1] - y2)];
  return tidy([x1 + dx, y1 + dy, x2 + dx, y2 + dy]);
}

const stretched = (edges, corner, shift) => tidy(edges.map((edge, at) => edge + (corner.includes(at) ? shift[at % 2] : 0)));

function pixelAt({ clientX, clientY }) {
  const { left, top, width, height } = frame.getBoundingClientRect();
  return [((clientX - left) / width) * photo.size[0], ((clientY - top) / height) * photo.size[1]];
}

function drag(start) {
  if (start.button || !start.isPrimary) return;
  const [from, was, { corner }] = [pixelAt(start), box, start.target.dataset];
  const isOnBox = outline.contains(start.target);
  const dragging = new AbortController();
  const on = (name, listener) => addEventListener(name, listener, { signal: dragging.signal });
  on("pointermove", (event) => {
    const distance = Math.hypot(event.clientX - start.clientX, event.clientY - start.clientY);
    if (box === was && !isOnBox && distance < SMALLEST_DRAG) return;
    const to = pixelAt(event);
    const shift = [to[0] - from[0], to[1] - from[1]];
    setBox(corner ? stretched(was, corner, shift) : isOnBox ? moved(was, shift) : tidy([...from, ...to]));
  });
  for (const name of ["pointerup", "pointercancel"]) {
    on(name, () => {
      dragging.abort();
      if (box !== was) describe();
    });
  }
}

function describe(delay) {
  outline.focus({ preventScroll: true });
  caption.parentElement.scrollIntoView({ block: "nearest" });
  const job = async (request) => {
    const { regions } = await request(`${photoPath(photo.id)}/caption`, { box: String(box) });
    caption.textContent = regions[0].caption;
  };
  captioning.run(job, (error) => caption.replaceChildren(errorText(error)), delay);
}

function removeBox() {
  setBox(null);
  activate(layers.sentence.childElementCount ? "sentence" : "regions");
  add.focus();
}

outline.addEventListener("keydown", (event) => {
  if (event.altKey || event.metaKey) return;
  if (event.key in ARROWS) {
    const shift = ARROWS[event.key].map((sign, axis) => sign * Math.ceil(KEY_STEP * photo.size[axis]));
    setBox(event.shiftKey ? stretched(box, "23", shift) : moved(box, shift));
    describe(PAUSE_AFTER_A_KEY);
  } else if (event.key === "Enter") search.click();
  else if (["Escape", "Delete", "Backspace"].includes(event.key)) removeBox();
  else return;
  event.preventDefault();
  event.stopPropagation();
});
outline.addEventListener("focus", () => activate("area"));
add.addEventListener("click", () => {
  setBox(tidy([0.3, 0.3, 0.7, 0.7].map((share, at) => share * photo.size[at % 2])));
  describe();
});
remove.addEventListener("click", removeBox);
search.addEventListener("click", () => go({ q: "", like: photo.id, box: String(box), photo: "" }));
