import { announce, onChange } from "./address.js";
import * as controls from "./controls.js";
import { byId } from "./dom.js";
import * as grid from "./grid.js";
import { offerRefresh, status, watchStatus, withdrawRefresh } from "./status.js";
import "./upload.js";
import * as viewer from "./viewer.js";

for (const part of [controls, grid, viewer]) onChange(part.show);
onChange(({ q }) => (document.title = q ? `${q} · seesay` : "seesay"));
announce();
controls.listFolders();

function showNewPhotos() {
  grid.reload();
  controls.listFolders();
  withdrawRefresh();
}

watchStatus((photosChanged) => {
  byId("query").maxLength = byId("sentence").maxLength = status.limits.text_characters;
  grid.describe();
  if (!photosChanged) return;
  // Photos must not move under someone who is looking through them.
  const isInUse = scrollY > 0 || document.querySelector("#viewer[open], #grid:focus-within, #folder:focus");
  if (!isInUse && (grid.isShort() || !status.busy)) showNewPhotos();
  else offerRefresh(showNewPhotos);
});
