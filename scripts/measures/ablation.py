"""What each ingredient adds: by leaving it out of the score or the decoding, or by training without it."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from bench.timing import table

import seesay
from measures.study import Study, Tables
from seesay.align.aligner import Aligner
from seesay.align.grounding import ground
from seesay.align.scoring import Blend
from seesay.align.tuning import Trial, caption_trial, name_trial
from seesay.locations import cache_folder
from seesay.metrics.captions import score_captions
from seesay.metrics.ranking import average_precisions
from seesay.model import Model
from seesay.runtime.network import fingerprint

_SHORT = {"aligner.epochs": 2, "adapter.epochs": 1}
_TRAINED_WITHOUT: dict[str, dict[str, object]] = {
    "Everything": {},
    "Random start": {"start": "random"},
    "Batches of random photos": {"alike_photos": 1},
    "No object names": {"name_loss": 0},
    "No phrase-to-box links": {"box_loss": 0},
}
_TERMS = {"region": "best region", "alignment": "alignment", "scene": "adapter", "commonness": "commonness"}
_HEADER = ["Flickr8k R@1", "COCO R@1", "Object mAP"]


def tables(study: Study) -> Tables:
    blend, trials = study.model.aligner.blend, _trials(study, study.model.aligner)
    blends = {"Everything": blend} | {f"No {title}": _without(blend, term) for term, title in _TERMS.items()}
    blends["None of them: the peer"] = _without(blend, *_TERMS)
    rows = [
        [name, *(_figure(t, own.weights_for(t.queries).combine(t.evidence)) for t in trials)]
        for name, own in blends.items()
    ]
    yield "score ablation", table(["Search score", *_HEADER], rows)
    yield (
        "caption ablation",
        table(["Captions", "Flickr8k BLEU-4", "CIDEr-D", "COCO BLEU-4", "CIDEr-D"], _captions(study)),
    )
    rows = []
    for name, changes in _TRAINED_WITHOUT.items():
        aligner = short_aligner(study, changes)
        (boxes,) = ground(aligner, study.flickr.examples, study.flickr.photos, [aligner.beta])
        alone = (_figure(trial, trial.evidence.alignment) for trial in _trials(study, aligner))
        rows.append([name, *alone, f"{100 * boxes.correct.mean():.1f}"])
    yield "training ablation", table(["Two epochs; alignment alone", *_HEADER, "Phrase to box"], rows)


def short_aligner(study: Study, changes: Mapping[str, object]) -> Aligner:
    folder = cache_folder() / "ablation" / fingerprint(study.model.part("aligner").trained["settings"], _SHORT, changes)
    if not (folder / "aligner.json").exists():
        data, corpus = [study.data / "flickr8k", study.data / "coco"], sorted((study.data / "text").glob("*.xz"))
        seesay.train("aligner", data, folder, corpus, {**_SHORT, **changes}, study.model.folder)
    return Model(folder).aligner


def _without(blend: Blend, *terms: str) -> Blend:
    zeros = dict.fromkeys(terms, 0.0)
    return replace(blend, names=blend.names._replace(**zeros), sentences=blend.sentences._replace(**zeros))


def _trials(study: Study, aligner: Aligner) -> list[Trial]:
    captions = [caption_trial(aligner, study.as_queries(s), s.photos["codes"], 5) for s in (study.flickr, study.coco)]
    return [*captions, name_trial(aligner, study.coco.examples, study.coco.photos["codes"])]


def _figure(trial: Trial, scores: np.ndarray) -> str:
    if (trial.relevant.sum(1) == 1).all():
        return f"{100 * np.mean(scores.argmax(1) == trial.relevant.argmax(1)):.1f}"
    return f"{average_precisions(scores, trial.relevant).mean():.1f}"


def _captions(study: Study) -> list[list[str]]:
    captioner, rows = study.model.captioner, []
    ways: dict[str, dict] = {
        "Everything": {},
        "No reranking": {"reranking": 0.0},
        "No guidance": {"guidance": 0.0},
        "Average consensus": {"consensus": 0.0},
        "None of them": {"reranking": 0.0, "guidance": 0.0, "consensus": 0.0},
    }
    for name, changes in ways.items():
        rows.append([name])
        for split in (study.flickr, study.coco):
            written = [best for best, *_ in captioner.sentences(split.photos, replace(captioner.decoding, **changes))]
            scores = score_captions(written, [example.captions for example in split.examples])
            rows[-1] += [f"{scores['bleu_4']:.1f}", f"{scores['cider_d']:.1f}"]
    return rows
