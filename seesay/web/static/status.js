// What the server is doing: asked for every second until it has finished indexing.

import { request } from "./api.js";
import { byId, counted, element } from "./dom.js";

const [banner, text, bar, refresh, skipped] = ["progress", "progress-text", "progress-bar", "refresh", "skipped"].map(byId);

/** The last answer of /api/status. */
export const status = { busy: true, photos: 0, limits: {} };

/** `onChange` is told whether photos have come or gone since the last answer. */
export async function watchStatus(onChange) {
  try {
    const before = { ...status };
    Object.assign(status, await request("/api/status"));
    status.busy = ["loading", "indexing"].includes(status.state);
    const changedPhotos = status.report && (status.report.added || status.report.moved || status.report.removed);
    onChange(Boolean(before.state && (before.photos !== status.photos || (!status.busy && changedPhotos))));
    draw();
  } catch (error) {
    drawBanner(error.message, { isError: true });
  }
  if (status.busy) setTimeout(watchStatus, 1000, onChange);
}

export function offerRefresh(onclick) {
  refresh.hidden = false;
  refresh.onclick = onclick;
}

export function withdrawRefresh() {
  refresh.hidden = true;
  if (status.state) draw();
}

function draw() {
  const { state, done, total, problem, report } = status;
  if (state === "loading") drawBanner("Loading the model. The first time takes a few minutes.");
  else if (state === "failed") drawBanner(problem, { isError: true });
  else if (state === "ready") drawBanner("Indexing has finished.");
  else if (total) drawBanner(`Indexing: ${done.toLocaleString("en")} of ${counted(total, "photo")}`, { share: done / total });
  else drawBanner("Looking for new photos…");
  banner.hidden = state === "ready" && refresh.hidden;
  skipped.hidden = !report?.skipped;
  if (skipped.hidden) return;
  skipped.querySelector("summary").textContent = `${counted(report.skipped, "file")} could not be indexed`;
  skipped.querySelector("ul").replaceChildren(...report.failures.map(({ error }) => element("li", {}, error)));
}

function drawBanner(words, { isError = false, share } = {}) {
  banner.hidden = false;
  Object.assign(text, { textContent: words, className: isError ? "error" : "" });
  bar.hidden = isError || !status.busy;
  if (share === undefined) bar.removeAttribute("value");
  else bar.value = share;
}
