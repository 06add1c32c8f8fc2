"""A few photos, searched with every vector as it is stored."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from seesay.detectors.regions import BOXES
from seesay.retrieval.estimate import BoxHits, Candidates, Probe, box_rows, estimate, highest, whole_products

GPU_MOST_NEIGHBOURS = 2048
_BOXES_A_CANDIDATE = 16
_PROBES_A_BATCH = 128


class FlatShelf:
    def __init__(self, ids: np.ndarray, codes: np.ndarray, traits: np.ndarray, typical_scale: float, gpu: bool) -> None:
        self.ids, self.traits, self._typical_scale, self._gpu = ids, traits, typical_scale, gpu
        self._centre = codes[:: 1 + len(codes) // 64, 1:].mean((0, 1), np.float32)
        self._wholes = codes[:, 0].astype(np.float32)
        self._boxes = box_rows(codes, traits, self._centre, typical_scale)
        self._on_gpu = _copy_to_gpus(self._boxes) if gpu else None

    def add(self, ids: np.ndarray, codes: np.ndarray, traits: np.ndarray) -> None:
        self.ids, self.traits = np.concatenate([self.ids, ids]), np.vstack([self.traits, traits])
        self._wholes = np.vstack([self._wholes, codes[:, 0]])
        self._boxes = np.vstack([self._boxes, box_rows(codes, traits, self._centre, self._typical_scale)])
        self._on_gpu = _copy_to_gpus(self._boxes) if self._gpu else None

    def search(self, probes: Sequence[Probe], count: int, wanted: np.ndarray) -> list[Candidates]:
        """`wanted` has a place for each of `ids`."""
        found, rows = [], np.flatnonzero(wanted)
        for start in range(0, len(probes), _PROBES_A_BATCH):
            batch = probes[start : start + _PROBES_A_BATCH]
            boxes = self._best_boxes(np.stack([probe.region for probe in batch]), count * _BOXES_A_CANDIDATE, wanted)
            for probe, products, hits in zip(batch, whole_products(batch, self._wholes), boxes, strict=True):
                estimates = estimate(probe, products, self.traits, hits, self._centre, self._typical_scale)
                found.append(Candidates(self.ids, estimates, self.traits).take(rows[highest(estimates[rows], count)]))
        return found

    def _best_boxes(self, vectors: np.ndarray, count: int, wanted: np.ndarray) -> list[BoxHits]:
        """Filters here, since a GPU ignores FAISS's selectors."""
        if self._on_gpu is not None and wanted.all() and count <= GPU_MOST_NEIGHBOURS:
            products, rows = self._on_gpu.search(vectors, min(count, len(self._boxes)))
        else:
            # FAISS on a CPU would read every box again for each vector.
            every, passing = vectors @ self._boxes.T, np.flatnonzero(wanted.repeat(BOXES))
            rows = np.stack([passing[highest(each[passing], count)] for each in every])
            products = np.take_along_axis(every, rows, 1)
        return [BoxHits(own // BOXES, own % BOXES + 1, each) for own, each in zip(rows, products, strict=True)]


def _copy_to_gpus(rows: np.ndarray) -> Any:
    import faiss

    if not faiss.get_num_gpus():
        return None
    index = faiss.IndexFlatIP(rows.shape[1])
    index.add(rows)
    return faiss.index_cpu_to_all_gpus(index)
