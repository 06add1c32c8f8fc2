// What the server is doing: it looks for new photos whenever the page comes to the front, and is asked every
// second until it has finished.

import { request } from "./api.js";
import { byId, counted, element } from "./dom.js";

const [banner, text, bar, refresh, skipped] = ["progress", "progress-text", "progress-bar", "refresh", "skipped"].map(byId);

/** The last answer of /api/status. */
export const status = { busy: true, photos: 0, limits: {} };

/** `onChange` is told whether photos have come or gone since the last answer. */
export function watchStatus(onChange) {
  let isWatching = false;
  const rescan = async () => {
    if (isWatching) return;
    isWatching = true;
    await update(request("/api/rescan", {}, { method: "POST" }), onChange);
    while (status.busy || status.state === "checking") {
      await new Promise((resume) => setTimeout(resume, 1000));
      await update(request("/api/status"), onChange);
    }
    isWatching = false;
  };
  addEventListener("focus", rescan);
  rescan();
}

async function update(answer, onChange) {
  try {
    const before = { ...status };
    Object.assign(status, await answer);
    status.busy = ["loading", "indexing"].includes(status.state);
    const { added, moved, removed } = (status.state === "ready" && status.report) || {};
    onChange(Boolean(before.state && (before.photos !== status.photos || added || moved || removed)));
    draw();
  } catch (error) {
    drawBanner(error.message, { isError: true });
  }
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
  const isSettled = state === "ready" || state === "checking";
  if (state === "loading") drawBanner("Loading the model. The first time takes a few minutes.");
  else if (state === "failed") drawBanner(problem, { isError: true });
  else if (isSettled) drawBanner("Indexing has finished.");
  else if (total) drawBanner(`Indexing: ${done.toLocaleString("en")} of ${counted(total, "photo")}`, { share: done / total });
  else drawBanner("Looking for new photos…");
  banner.hidden = isSettled && refresh.hidden;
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
