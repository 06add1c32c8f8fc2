// The large photo's boxes. Each part of the panel has a layer, and the part last pointed at or used is shown.

import { area, boxElement, colour, lights } from "./boxes.js";
import { byId, element, styled } from "./dom.js";

const sections = [...byId("panel").querySelectorAll("[data-layer]")];

export const layers = Object.fromEntries(
  sections.map((section) => [section.dataset.layer, element("div", { className: "layer" })]),
);

export function activate(name) {
  for (const section of sections) {
    const isActive = section.dataset.layer === name;
    section.classList.toggle("active", isActive);
    layers[section.dataset.layer].hidden = !isActive;
  }
  hideCoveredTags(layers[name]);
}

for (const section of sections) {
  const { layer } = section.dataset;
  const use = () => layers[layer].hidden && layers[layer].childElementCount && activate(layer);
  for (const name of ["pointermove", "pointerdown", "focusin"]) section.addEventListener(name, use);
  new ResizeObserver(() => hideCoveredTags(layers[layer])).observe(layers[layer]);
}

/**
 * Draw `{text, box, hue}` items, and return `label(text, colour)` for each. Items with one box share it and its
 * colour: the palette's first free one from number `hue`.
 */
export function drawLinked(name, size, items, label) {
  const groups = new Map();
  const labels = items.map(({ text, box, hue = 0 }, number) => {
    const key = String(box);
    while ([...groups.values()].some((group) => group.hue === hue)) hue += 1;
    if (!groups.has(key)) groups.set(key, { box, hue, colour: colour(hue), texts: [], labels: [] });
    const group = groups.get(key);
    if (group.texts.length && String(items[number - 1].box) !== key) group.texts.push("…");
    group.texts.push(text);
    group.labels.push(label(text, group.colour));
    return group.labels.at(-1);
  });
  const smallestFirst = [...groups.values()].sort((a, b) => area(a.box) - area(b.box));
  const boxes = smallestFirst.map((group) => {
    const box = boxElement(group.box, size, group.colour);
    box.append(tagElement(group.texts.join(" "), group.box, size));
    for (const source of [box, ...group.labels]) lights(source, () => [box, ...group.labels]);
    return box;
  });
  layers[name].replaceChildren(...boxes);
  hideCoveredTags(layers[name]);
  return labels;
}

/** A tag may be wider than its box, towards the side of the photo that has more room. */
function tagElement(text, [x1, , x2], [width]) {
  const fromLeft = width - x1 >= x2;
  const tag = element("span", { className: "tag", ariaHidden: "true" }, text);
  return styled(tag, { [fromLeft ? "left" : "right"]: "-2px", "max-width": `${(100 * (fromLeft ? width - x1 : x2)) / width}cqw` });
}

function hideCoveredTags(layer) {
  const shown = [];
  for (const tag of layer.querySelectorAll(".tag")) {
    const a = tag.getBoundingClientRect();
    const covered = shown.some((b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom);
    tag.classList.toggle("covered", covered);
    if (!covered) shown.push(a);
  }
}
