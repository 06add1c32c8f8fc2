// A photo from outside the library: dropped, pasted or chosen.

import { go } from "./address.js";
import { Latest } from "./api.js";
import { byId } from "./dom.js";
import { status } from "./status.js";

const [chooser, overlay, toast] = ["file", "drop", "toast"].map(byId);
const sending = new Latest();

function say(text) {
  toast.textContent = text;
  toast.togglePopover(true);
}

function send(file) {
  if (!file) return;
  const limit = status.limits.upload_bytes;
  if (file.size > limit) return say(`${file.name} is larger than the limit of ${limit / 1e6} MB.`);
  say(`Reading ${file.name}…`);
  const job = async (request) => {
    const photo = await request("/api/uploads", { name: file.name }, { method: "POST", body: file });
    toast.togglePopover(false);
    go({ photo: photo.id });
  };
  sending.run(job, (error) => say(error.message));
}

const hasFiles = (event) => event.dataTransfer.types.includes("Files");

byId("choose").addEventListener("click", () => chooser.click());
chooser.addEventListener("change", () => {
  send(chooser.files[0]);
  chooser.value = "";
});
addEventListener("paste", (event) => send(event.clipboardData.files[0]));
addEventListener("dragover", (event) => {
  if (!hasFiles(event)) return;
  event.preventDefault();
  overlay.togglePopover(true);
});
addEventListener("dragleave", (event) => event.relatedTarget || overlay.togglePopover(false));
addEventListener("drop", (event) => {
  if (!hasFiles(event)) return;
  event.preventDefault();
  overlay.togglePopover(false);
  send(event.dataTransfer.files[0]);
});
