// One photo, large, with its caption and its regions' captions.

import { current, go } from "./address.js";
import { Latest, photoPath } from "./api.js";
import { showArea } from "./area.js";
import { frame, ratio } from "./boxes.js";
import { byId, element, errorText, fileName, isTyping, notice, skeleton, styled } from "./dom.js";
import { shownCards } from "./grid.js";
import { drawLinked, layers } from "./layers.js";
import { showSentence } from "./sentence.js";

const [viewer, stage, panel, name, facts, caption, regions, previous, next] =
  ["viewer", "stage", "panel", "name", "facts", "caption", "regions", "previous", "next"].map(byId);
const loading = new Latest();
let shownId = "";

const position = () => shownCards().findIndex((card) => card.photo.id === shownId);
const neighbour = (step) => (position() < 0 ? undefined : shownCards()[position() + step]);

export function show({ photo: id, q }) {
  if (id === shownId) return;
  const lastCard = neighbour(0);
  shownId = id;
  if (!id) {
    loading.cancel();
    viewer.close();
    return lastCard?.link.focus();
  }
  if (!viewer.open) viewer.showModal();
  showNeighbours();
  const load = async (request) => {
    let photo = neighbour(0)?.photo;
    if (!photo) {
      showNoPhoto("Loading…");
      photo = await request(photoPath(id));
    }
    const image = showPhoto(photo, q);
    loading.run(async (ask) => showCaptions(photo, image, await ask(`${photoPath(id)}/caption`, { regions: true })), noCaptions);
  };
  loading.run(load, (error) => showNoPhoto("", { symbol: "warning", title: "This photo is not here", text: error.message }));
}

function showNoPhoto(title, reason) {
  name.textContent = title;
  facts.textContent = "";
  panel.hidden = true;
  stage.replaceChildren(...(reason ? [element("div", { className: "notice", role: "alert" }, ...notice(reason))] : []));
}

function showPhoto(photo, query) {
  name.textContent = fileName(photo);
  const folder = photo.path.slice(0, -fileName(photo).length).slice(0, -1);
  facts.textContent = `${photo.size.join(" × ")} · ${folder || "Not added to your library"}`;
  const image = element("img", { src: photo.picture, alt: fileName(photo), draggable: false });
  const shown = styled(frame(photo, image, ...Object.values(layers)), { "background-image": `url("${photo.thumbnail}")` });
  styled(viewer, { "--ratio": ratio(photo) });
  stage.replaceChildren(shown);
  panel.hidden = false;
  caption.replaceChildren(skeleton());
  regions.replaceChildren(...[1, 2, 3].map(() => element("li", {}, skeleton())));
  layers.regions.replaceChildren();
  showArea(photo, shown);
  showSentence(photo, query);
  return image;
}

function showCaptions(photo, image, answer) {
  image.alt = caption.textContent = answer.caption;
  const items = answer.regions.map(({ caption: text, box }) => ({ text, box }));
  const row = (text, colour) => styled(element("li", { tabIndex: 0 }, text), { "--colour": colour });
  regions.replaceChildren(...drawLinked("regions", photo.size, items, row));
}

function noCaptions(error) {
  caption.replaceChildren(errorText(error));
  regions.replaceChildren();
}

function showNeighbours() {
  previous.hidden = next.hidden = position() < 0;
  previous.disabled = !neighbour(-1);
  next.disabled = !neighbour(1);
}

function step(by) {
  const card = neighbour(by);
  // The grid keeps pace behind the photo, and so loads more as it would on a scroll.
  card?.item.scrollIntoView({ block: "nearest" });
  if (card) go({ photo: card.photo.id }, { replace: true, note: history.state });
}

function close() {
  if (history.state === "from the grid") history.back();
  else go({ photo: "" });
}

addEventListener("gridchange", showNeighbours);
previous.addEventListener("click", () => step(-1));
next.addEventListener("click", () => step(1));
byId("close").addEventListener("click", () => viewer.close());
viewer.addEventListener("close", () => current().photo && !viewer.open && close());
byId("similar").addEventListener("click", () => go({ q: "", like: shownId, box: "", photo: "" }));
addEventListener("keydown", (event) => {
  const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (by && viewer.open && !isTyping(event) && !event.altKey && !event.metaKey) step(by);
});
