import { announce, onChange } from "./address.js";
import * as controls from "./controls.js";
import { byId } from "./dom.js";
import * as grid from "./grid.js";
import { offerRefresh, status, watchStatus } from "./status.js";
import "./upload.js";
import * as viewer from "./viewer.js";

for (const part of [controls, grid, viewer]) onChange(part.show);
onChange(({ q }) => (document.title = q ? `${q} · seesay` : "seesay"));
announce();
controls.listFolders();

watchStatus((photosChanged) => {
  byId("query").maxLength = byId("sentence").maxLength = status.limits.text_characters;
  grid.describe();
  if (!photosChanged) return;
  if (grid.isShort() || !status.busy) controls.listFolders();
  // Photos must not move under someone who is looking through them.
  const isInUse = scrollY > 0 || document.querySelector("#viewer[open], #grid:focus-within");
  if (!isInUse && (grid.isShort() || !status.busy)) grid.reload();
  else offerRefresh(grid.reload);
});
