"""Spreading `index` and `caption` over a Ray cluster. Ray is an extra, imported only when work is sent."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from seesay.captioning import CaptionRequest
from seesay.cluster.captioning import caption_on
from seesay.cluster.indexing import index_on
from seesay.cluster.workers import Workers
from seesay.results import Caption, Failure
from seesay.retrieval.store import Store
from seesay.retrieval.update import Spread


class Cluster(Workers):
    def indexer(self, store: Store) -> Spread:
        return partial(index_on, self, store)

    def caption(
        self, paths: Sequence[Path], request: CaptionRequest, store: Store | None
    ) -> Iterator[Caption | Failure]:
        return caption_on(self, paths, request, store)
