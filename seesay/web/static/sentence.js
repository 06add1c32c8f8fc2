// A sentence, aligned with the large photo as it is typed.

import { Latest, photoPath } from "./api.js";
import { phraseElement, spaced } from "./boxes.js";
import { byId, errorText, skeleton } from "./dom.js";
import { partsOfQuery } from "./grid.js";
import { activate, drawLinked, layers } from "./layers.js";
import { partsOf } from "./legend.js";

const PAUSE_IN_TYPING = 250;
/** For each stop of the slider. The middle one is the model's own. */
const BETAS = [0, 0.1, 0.25, 0.5, null, 2, 4, 10, 100];
const [input, aligned, length] = ["sentence", "aligned", "length"].map(byId);
const aligning = new Latest();
let photo;

export function showSentence(shown, sentence) {
  photo = shown;
  input.value = sentence;
  layers.sentence.replaceChildren();
  aligned.replaceChildren();
  align();
}

function align(delay) {
  if (!input.value.trim()) {
    aligning.cancel();
    show([]);
    return activate("regions");
  }
  if (!aligned.childElementCount) aligned.append(skeleton());
  activate("sentence");
  const parameters = { sentence: input.value, beta: BETAS[length.value] };
  const job = async (request) => {
    const { snippets } = await request(`${photoPath(photo.id)}/align`, parameters);
    const asInTheGrid = (snippet) => ({ ...snippet, hue: partsOf(snippet, partsOfQuery(parameters.sentence))[0] });
    show(parameters.beta === 0 ? snippets.flatMap(singleWords) : snippets.map(asInTheGrid));
  };
  const fail = (error) => {
    show([]);
    aligned.append(errorText(error));
  };
  aligning.run(job, fail, delay);
}

/** Even when each word chooses freely, neighbours that choose the same box come back as one snippet. */
const singleWords = ({ text, box }) => text.split(/\s+/).map((word) => ({ text: word, box }));

function show(snippets) {
  aligned.replaceChildren(...spaced(drawLinked("sentence", photo.size, snippets, phraseElement)));
}

input.addEventListener("input", () => align(PAUSE_IN_TYPING));
length.addEventListener("input", () => align());
