"""Search in both directions against plain SigLIP 2, and where the aligner was not trained."""

from collections import defaultdict

import numpy as np
from bench.timing import table

from measures.intervals import compared, mean
from measures.near_misses import CHANGES, near_misses
from measures.study import Split, Study, Tables
from seesay.align.scoring import Query, Score
from seesay.data.dataset import objects_present
from seesay.data.lines import read_lines
from seesay.evaluation.retrieval import caption_queries, photo_ranks, sentence_ranks
from seesay.metrics.ranking import average_precisions, true_ranks

_HEADER = ["seesay", "Peer", "Difference"]
_PROMPTS = ("{}", "a photo of a {}.")
_NEAR_MISSES_A_KIND = 200
_CHINESE = {"test": ("flickr8kzhmtest.captions.txt", 2), "dev": ("flickr8kzhc.caption.txt", 1)}


def tables(study: Study) -> Tables:
    model, rows, elsewhere = study.model, [], []
    for split in (study.flickr, study.coco):
        queries, owners = caption_queries(model, study.as_queries(split))
        ours, peer = _found_first(study, split, queries, owners)
        rows.append([f"Text to photo, R@1, {split.name}", *compared(ours, peer, owners)])
        scores: tuple[Score, ...] = ("blend", "photo")
        backward = (100.0 * (sentence_ranks(model, split.photos, queries, owners, score) == 1) for score in scores)
        rows.append([f"Photo to sentence, R@1, {split.name}", *compared(*backward)])
        alone = 100.0 * (photo_ranks(model, split.photos, queries, owners, "alignment") == 1)
        rows.append([f"Alignment score alone, R@1, {split.name}", mean(alone, owners), "", ""])
        new = np.array([not query.familiar.all() for query in queries])
        title = f"{new.sum()} {split.name} captions with an unfamiliar word, R@1"
        elsewhere.append([title, *compared(ours[new], peer[new], owners[new])])
    yield "search", table(["", *_HEADER], [*rows, _object_names(study)])
    yield "elsewhere", table(["", *_HEADER], [_chinese(study), *elsewhere, *_near_misses(study)])
    yield "weak", table(["Query", "First hit is weak, nothing matches", "First hit is weak, and right"], _weak(study))


def _found_first(study: Study, split: Split, queries: list[Query], owners: np.ndarray) -> list[np.ndarray]:
    """Through the index and its shortlist, and for the peer by every photo's one vector."""
    plain = np.stack([query.sentence_vector for query in queries]) @ split.photos["codes"][:, 0].T
    ranks = photo_ranks(study.model, split.photos, queries, owners, "blend"), true_ranks(plain, owners)
    return [100.0 * (rank == 1) for rank in ranks]


def _object_names(study: Study) -> list[str]:
    present, codes, aligner = objects_present(study.coco.examples), study.coco.photos["codes"], study.model.aligner

    def precisions(prompt: str, score: Score) -> np.ndarray:
        scores = aligner.rate(study.read([prompt.format(name) for name in present]), codes, score).scores
        return average_precisions(scores, np.array(list(present.values())))

    peer = max((precisions(prompt, "photo") for prompt in _PROMPTS), key=np.mean)
    return [f"Objects by bare name, mAP over {len(present)} COCO names", *compared(precisions("{}", "blend"), peer)]


def _chinese(study: Study) -> list[str]:
    (file, most), by_photo = _CHINESE[study.split], defaultdict(list)
    for _, line in read_lines(study.data / "flickr8k" / file):
        key, text = line.split(maxsplit=1)
        by_photo[key.partition("#")[0]].append(text.strip())
    owned = [(row, text) for row, e in enumerate(study.flickr.examples) for text in by_photo[e.path.name][:most]]
    owners, queries = np.array([row for row, _ in owned]), study.read([text for _, text in owned])
    ours, peer = _found_first(study, study.flickr, queries, owners)
    return [f"{len(owned):,} Chinese captions, R@1", *compared(ours, peer, owners)]


def _near_misses(study: Study) -> list[list[str]]:
    captions = [example.captions for split in (study.flickr, study.coco) for example in study.as_queries(split)]
    codes, aligner = np.concatenate([study.flickr.photos["codes"], study.coco.photos["codes"]]), study.model.aligner
    traits, rows, everything = aligner.traits(codes), [], []
    for kind, change in CHANGES.items():
        cases = near_misses(change, captions, _NEAR_MISSES_A_KIND)
        queries = study.read([text for _, *pair in cases for text in pair])
        outcomes = []
        for at, (row, *_) in enumerate(cases):
            given = queries[2 * at : 2 * at + 2], codes[[row]], traits[[row]]
            rated = aligner.blend.rate(*given).scores, aligner.blend.rate(*given, "photo").scores
            outcomes.append([*(100.0 * (true > false).item() for true, false in rated), row])
        everything += outcomes
        rows.append([f"{kind}, {len(cases)} pairs", *compared(*np.array(outcomes).T)])
    return [["True caption above its near miss, all kinds", *compared(*np.array(everything).T)], *rows]


def _weak(study: Study) -> list[list[str]]:
    """For a name, nothing matches once the photos that hold it are taken out. For a caption, all those that hold
    any object of its photo but a person."""
    examples, present = study.as_queries(study.coco), objects_present(study.coco.examples)
    holds = np.array(list(present.values()))
    rows = np.flatnonzero(holds.any(0))
    kinds = {
        "An object's name": (list(present), holds, holds),
        "A caption": (
            [examples[row].captions[0] for row in rows],
            rows[:, None] == np.arange(len(examples)),
            holds.T[rows] @ holds,
        ),
    }
    cells = []
    for kind, (texts, right, related) in kinds.items():
        scores, weak = study.model.aligner.rate(study.read(texts), study.coco.photos["codes"])
        each, first, first_unrelated = np.arange(len(texts)), scores.argmax(1), (scores - 9 * related).argmax(1)
        shares = weak[each, first_unrelated], weak[each, first][right[each, first]]
        cells.append([kind, *(mean(100.0 * share) for share in shares)])
    return cells
