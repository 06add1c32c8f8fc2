"""Captions of photos and of regions."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from bench.timing import table
from pycocoevalcap.bleu.bleu_scorer import cook_refs, cook_test

from measures.intervals import draws, mean, with_interval
from measures.study import Split, Study, Tables
from measures.vocabulary import objects_named
from seesay.data.words import CANNOT_END, join_words, split_words
from seesay.detectors.cached import cached_regions
from seesay.detectors.regions import BOXES
from seesay.encoder.cached import PatchTokens
from seesay.generate.region_phrases import labelled_phrases
from seesay.metrics.captions import cider_per_photo, tokenize_for_metrics

_REGION_PHOTOS = 500


def tables(study: Study) -> Tables:
    splits = study.flickr, study.coco
    seen = {tokenize_for_metrics(text) for split in splits for example in split.train for text in example.captions}
    written = [study.model.captioner.caption_photos(split.photos) for split in splits]
    header = ["", "BLEU-4", "CIDEr-D", "Words", "Distinct", "Copies of a training caption", "Name an absent object"]
    yield "captions", table(header, (_row(split, own, seen) for split, own in zip(splits, written, strict=True)))
    yield "regions", table(["", "CIDEr-D", "seesay's is this many times that"], _regions(study, written[0]))


def _row(split: Split, written: list[str], seen: set[str]) -> list[str]:
    references = [example.captions for example in split.examples]
    assert not any(split_words(text)[-1] in CANNOT_END for text in written)
    return [
        split.name,
        _bleu(written, references),
        mean(cider_per_photo(written, references)),
        f"{np.mean([len(text.split()) for text in written]):.1f}",
        f"{len(set(written)) / len(written):.1%}",
        f"{np.mean([tokenize_for_metrics(text) in seen for text in written]):.1%}",
        _chair(split, written),
    ]


def _bleu(written: list[str], references: Sequence[Sequence[str]]) -> str:
    counts = []
    for text, truths in zip(written, references, strict=True):
        own = cook_test(tokenize_for_metrics(text), cook_refs(list(map(tokenize_for_metrics, truths))), eff="closest")
        counts.append([*own["correct"], *own["guess"], own["testlen"], own["reflen"]])

    def score(sums: np.ndarray) -> float:
        return 100 * np.prod(sums[:4] / sums[4:8]) ** 0.25 * min(1, np.exp(1 - sums[9] / sums[8]))

    by_photo = np.array(counts)
    return with_interval(
        score(by_photo.sum(0)), np.array([score(by_photo[rows].sum(0)) for rows in draws(len(counts))])
    )


def _chair(split: Split, written: list[str]) -> str:
    """An object is there if it has a box or a reference caption names it."""
    if not (names := {labelled.label for example in split.train for labelled in example.boxes} - {""}):
        return ""
    named = [objects_named(text, names) for text in written]
    absent = [
        own - {labelled.label for labelled in example.boxes} - objects_named(" ".join(example.captions), names)
        for own, example in zip(named, split.examples, strict=True)
    ]
    of_captions, of_objects = np.mean(list(map(bool, absent))), sum(map(len, absent)) / sum(map(len, named))
    return f"{of_captions:.1%} of captions, {of_objects:.1%} of objects"


def _regions(study: Study, whole_captions: list[str]) -> list[list[str]]:
    """Each labelled box is captioned as `caption --box` does it, and scored against the phrases linked to it."""
    detector, flickr = study.model.detector, study.flickr
    examples = flickr.examples[:_REGION_PHOTOS]
    tokens = PatchTokens(detector.encoder, [example.path for example in examples])
    owners, records = [], []
    references: list[list[str]] = []
    for row, example in enumerate(examples):
        by_box = defaultdict(list)
        for sentence in example.grounded:
            for phrase in sentence.phrases:
                by_box[phrase.box].append(sentence.text[phrase.start : phrase.end])
        own_tokens = tokens.read([row]).astype(np.float32)
        records += [detector.with_box(flickr.photos[row], own_tokens, box) for box in by_box]
        owners += [row] * len(by_box)
        references += by_box.values()
    boxed = np.array(records)
    candidates = {
        "seesay": [text for (text,) in study.model.captioner.phrases(boxed, [BOXES])],
        "The nearest training region's phrase": _nearest_phrases(study, boxed["codes"][:, BOXES]),
        "seesay's caption of the whole photo": [whole_captions[row] for row in owners],
    }
    scores = {name: cider_per_photo(texts, references) for name, texts in candidates.items()}
    ours = scores["seesay"].mean()
    return [
        [name, mean(own, np.array(owners)), f"{ours / own.mean():.1f}" * (name != "seesay")]
        for name, own in scores.items()
    ]


def _nearest_phrases(study: Study, codes: np.ndarray) -> list[str]:
    train = study.flickr.train
    known = {
        (row, region): (photo["codes"][region], join_words(words))
        for row, (example, photo) in enumerate(zip(train, cached_regions(study.model.detector, train), strict=True))
        for region, words in labelled_phrases(example, photo["boxes"])
    }
    vectors, phrases = zip(*known.values(), strict=True)
    return [phrases[at] for at in (codes.astype(np.float32) @ np.array(vectors, np.float32).T).argmax(1)]
