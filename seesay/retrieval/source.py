"""What a shortlist is made from, and the names of its files."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from seesay.align.aligner import Aligner
from seesay.retrieval.array_file import ArrayFile, discard
from seesay.retrieval.store import Store

_LAYOUT = 1
"""Raise it when the files' contents change, and the older ones are replaced."""


@dataclass(frozen=True)
class Source:
    store: Store
    detector: str
    record: np.dtype
    aligner: Aligner
    name: str
    """`Store.shortlist_name`."""

    def codes(self, ids: np.ndarray) -> np.ndarray:
        return self.store.regions(ids, self.record)["codes"]

    def path(self, ending: str) -> Path:
        return self.store.folder / f"{self.name}-{self.aligner.part.fingerprint}-{_LAYOUT}-{ending}"

    def files(self, suffix: str = "") -> list[Path]:
        return list(self.store.folder.glob(self.path(f"*{suffix}").name))

    def is_abandoned(self) -> bool:
        """Whether a folder has been forgotten since."""
        with self.store.reading():
            return self.store.shortlist_name(self.detector) != self.name

    def write(self, ending: str, arrays: Mapping[str, np.ndarray]) -> ArrayFile:
        """It replaces the files of other aligners."""
        own = self.path("").name
        for file in self.store.folder.glob(f"{self.name}*"):
            if not file.name.startswith(own):
                discard(file)
        written = ArrayFile.write(self.path(ending), arrays)
        if self.is_abandoned():
            discard(self.path(ending))
        return written


def marked(marks: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """A file that another process wrote may have ids that are newer than this view of the index."""
    return marks.take(ids, mode="clip") & (ids < len(marks))
