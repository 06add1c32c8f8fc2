"""What the training of any part is given."""

import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypeVar

from seesay.data.dataset import Dataset, Example
from seesay.data.words import split_words
from seesay.errors import SeesayError
from seesay.runtime.network import fingerprint
from seesay.training import ranks
from seesay.training.loop import Task, fit
from seesay.training.settings import LoopSettings

Item = TypeVar("Item")


def spread(items: Sequence[Item], most: int) -> list[Item]:
    """At most this many, evenly spaced, so that every data set has its share."""
    count = min(most, len(items))
    return [items[at * len(items) // count] for at in range(count)]


def words_to_keep(sentence: str) -> list[str]:
    """All sentences share one string for each word, or a large corpus would fill the memory."""
    return [sys.intern(word) for word in split_words(sentence)]


@dataclass(frozen=True)
class Job:
    datasets: list[Dataset]
    corpus: list[str]
    out: Path

    @property
    def train(self) -> list[Example]:
        return [example for dataset in self.datasets for example in dataset.train]

    @property
    def dev(self) -> list[Example]:
        return [example for dataset in self.datasets for example in dataset.dev]

    @property
    def checkpoints(self) -> Path:
        return self.out / "seesay-checkpoints"

    def fit(self, task: Task, settings: LoopSettings, reads: str) -> float:
        """`reads` is a fingerprint of all else that decides the run, so that no other run resumes from this one."""
        examples = [(e.path.name, e.captions, len(e.boxes), len(e.grounded)) for e in self.train + self.dev]
        name, run = task.name.replace(" ", "-"), fingerprint(reads, asdict(settings), examples, self.corpus)
        if len(set(ranks.from_each(run))) > 1:
            raise SeesayError(f"the processes differ in the {task.name}'s data, settings or encoder; give all the same")
        return fit(task, settings, self.checkpoints / f"{name}-{run}.safetensors", self.out / "tensorboard" / name)

    def provenance(self, settings: LoopSettings, **dev_scores: float) -> dict[str, Any]:
        return {
            "data": [{"name": d.name, "train": len(d.train), "dev": len(d.dev)} for d in self.datasets],
            "corpus_sentences": len(self.corpus),
            "settings": asdict(settings),
            "dev": {name: round(score, 2) for name, score in dev_scores.items()},
        }
