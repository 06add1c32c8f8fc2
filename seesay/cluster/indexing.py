"""`index` on a cluster: the driver lists and stores, and the workers read, hash and encode."""

import threading
from collections import defaultdict
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from seesay.cluster.workers import Workers
from seesay.data.folders import PhotoFile
from seesay.model import Model
from seesay.retrieval.intake import Intake, Job, NewShard, Outcome
from seesay.retrieval.store import Store
from seesay.runtime.batches import in_batches


def index_on(
    workers: Workers, store: Store, files: list[PhotoFile], shards: list[NewShard]
) -> Generator[list[Outcome], None, None]:
    with store.reading():
        encoded = store.contents(workers.model.detector.fingerprint)
    with workers.joined() as pool:
        jobs = [*shards, *with_copies_together(files, pool.job_size(len(files)))]
        yield from workers.run(pool, Indexing(encoded, pool.job_size()), jobs, in_order=False)


@dataclass(frozen=True)
class Indexing:
    encoded: np.ndarray
    """The contents that the index had at the start, sorted."""
    chunk_size: int

    def __call__(self, model: Model, job: Job) -> Iterator[list[Outcome]]:
        intake = Intake(model.detector, self._is_encoded, self.chunk_size, threading.Event())
        return in_batches(chain.from_iterable(intake.outcomes(job)), self.chunk_size)

    def _is_encoded(self, content: bytes) -> bool:
        return bool(self.encoded.searchsorted(content, "left") != self.encoded.searchsorted(content, "right"))


def with_copies_together(files: list[PhotoFile], job_size: int) -> Iterator[list[PhotoFile]]:
    """Copies are of one size, and within a job they are encoded once."""
    by_size = defaultdict(list)
    for file in files:
        by_size[file.size].append(file)
    job: list[PhotoFile] = []
    for alike in by_size.values():
        for some in in_batches(alike, job_size):
            if len(job) + len(some) > job_size:
                yield job
                job = []
            job += some
    if job:
        yield job
