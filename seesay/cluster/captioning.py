"""`caption` on a cluster. The driver sends along the vectors that the index has, and keeps the order."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from seesay.captioning import PHOTOS_A_BATCH, CaptionRequest, caption_photos
from seesay.cluster.workers import Workers
from seesay.data.folders import PhotoFile, reason_for
from seesay.data.shards import Contents
from seesay.data.sources import photos_and_shards, warn_of_skipping
from seesay.model import Model
from seesay.results import Caption, Failure
from seesay.retrieval.lookup import stored_regions, with_the_rest_encoded
from seesay.retrieval.store import Store
from seesay.runtime.batches import in_batches


class _Photos(NamedTuple):
    paths: list[Path]
    stored: dict[Path, np.void]


def caption_on(
    workers: Workers, paths: Sequence[Path], request: CaptionRequest, store: Store | None
) -> Iterator[Caption | Failure]:
    def jobs(size: int) -> Iterator[_Photos | PhotoFile]:
        for is_photo, run in groupby(entries, lambda entry: isinstance(entry, Path)):
            if not is_photo:
                yield from (shard for shard in run if isinstance(shard, PhotoFile))
                continue
            for photos in in_batches((photo for photo in run if isinstance(photo, Path)), size):
                stored = stored_regions(photos, workers.model.detector, store) if store and not request.box else {}
                yield _Photos(photos, stored)

    workers.model.part("captioner")
    if not (entries := list(photos_and_shards(paths))):
        return
    with workers.joined() as pool:
        for results in workers.run(pool, Captioning(request), jobs(pool.job_size(len(entries))), in_order=True):
            for result in results:
                if not isinstance(result, Contents):
                    yield result
                elif result.damage:
                    warn_of_skipping(result.shard.path, result.damage)
                else:
                    result.save()


@dataclass(frozen=True)
class Captioning:
    request: CaptionRequest

    def __call__(self, model: Model, job: _Photos | PhotoFile) -> Iterator[list]:
        if isinstance(job, _Photos):
            yield self._captions(model, *job)
            return
        contents = Contents(job)
        try:
            for members in in_batches(contents.scan(lambda _: True), PHOTOS_A_BATCH):
                yield self._captions(model, members, {})
        except OSError as error:
            contents.damage = reason_for(error)
        yield [contents]

    def _captions(self, model: Model, paths: Sequence[Path], stored: dict[Path, np.void]) -> list[Caption | Failure]:
        return list(caption_photos(model, paths, self.request, with_the_rest_encoded(paths, stored, model.detector)))
