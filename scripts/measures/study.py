"""The model and the photos that every measure shares."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from seesay.align.scoring import Query
from seesay.data.dataset import Example
from seesay.data.formats import read_dataset
from seesay.detectors.cached import cached_regions
from seesay.detectors.regions import Regions
from seesay.encoder.cached import sentence_vectors
from seesay.model import Model

Tables = Iterator[tuple[str, str]]


class Split(NamedTuple):
    name: str
    examples: list[Example]
    photos: Regions
    train: list[Example]


class Study:
    def __init__(self, data: Path, split: str, model: Path | None) -> None:
        self.data, self.split, self.model = data, split, Model(model)

    @cached_property
    def flickr(self) -> Split:
        return self._open("flickr8k", "Flickr8k")

    @cached_property
    def coco(self) -> Split:
        return self._open("coco", "COCO")

    def read(self, texts: Sequence[str]) -> list[Query]:
        return self.model.aligner.read(texts, sentence_vectors(self.model.encoder, texts))

    def as_queries(self, split: Split) -> list[Example]:
        """On dev, only the captions that training has already encoded."""
        return [replace(e, captions=e.captions[: 3 if self.split == "dev" else None]) for e in split.examples]

    def _open(self, folder: str, name: str) -> Split:
        dataset = read_dataset(self.data / folder)
        examples = dataset.split(self.split)
        return Split(name, examples, cached_regions(self.model.detector, examples), dataset.train)
