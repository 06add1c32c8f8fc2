"""Vectors at 64 bytes each in FAISS's fast-scan inverted lists, which are read from their file when first probed."""

from typing import Any

import faiss
import numpy as np

from seesay.retrieval.array_file import ArrayFile

_DIMENSIONS, _DIMENSIONS_A_CODE, _BITS = 256, 2, 4
_CLUSTERED_DIMENSIONS = 64
_BLOCK = 32
"""FAISS packs this many vectors together, so every list is padded to a multiple of it."""
_ROWS_A_CENTROID = 40
_ROWS_FOR_CODES = 4096
_ROUNDS = 8


class ListWriter:
    """Keeps the directions in which products with likely queries vary most. A photo's own main directions would
    spend the bits on what no text asks about."""

    def __init__(self, sample: np.ndarray, queries: np.ndarray, lists: int) -> None:
        """`queries` is their second moment."""
        self._mean = sample.mean(0)
        self._for_rows, self._for_queries, self._main = _projections(sample - self._mean, queries)
        rows = self._project(sample)
        lists = max(1, min(lists, len(rows) // _ROWS_A_CENTROID))
        means = faiss.Kmeans(len(self._main), lists, niter=_ROUNDS, min_points_per_centroid=1)
        means.train(rows[:, self._main])
        self._means = np.asarray(means.centroids)
        nearest = self._nearest(rows)
        centroids = np.zeros((lists, rows.shape[1]), np.float32)
        np.add.at(centroids, nearest, rows)
        centroids /= np.bincount(nearest, minlength=lists).clip(1)[:, None]
        self._centroids = from_bytes(*to_bytes(centroids))
        self._stored_centroids = to_bytes(centroids)

        self._coder = faiss.IndexPQ(rows.shape[1], rows.shape[1] // _DIMENSIONS_A_CODE, _BITS)
        self._coder.pq.cp.min_points_per_centroid, self._coder.pq.cp.niter = 1, _ROUNDS
        residuals = (rows - self._centroids[nearest])[:: 1 + len(rows) // _ROWS_FOR_CODES]
        self._coder.train(np.resize(residuals, (max(len(residuals), 2**_BITS), rows.shape[1])))
        self._added: list[tuple[np.ndarray, np.ndarray]] = []

    def add(self, vectors: np.ndarray) -> None:
        rows = self._project(vectors)
        nearest = self._nearest(rows)
        rows -= self._centroids[nearest]
        self._added.append((nearest, self._coder.sa_encode(rows)))

    def arrays(self, name: str, labels: np.ndarray) -> dict[str, np.ndarray]:
        """`labels` are what a search gives for each of the vectors that were added."""
        nearest, codes = map(np.concatenate, zip(*self._added, strict=True))
        self._added = []
        sizes, order = np.bincount(nearest, minlength=len(self._centroids)), np.argsort(nearest, kind="stable")
        padding = -sizes % _BLOCK
        places = np.arange(len(order)) + (padding.cumsum() - padding).repeat(sizes)
        sources = np.zeros(len(order) + padding.sum(), np.int64)
        sources[places] = order
        self._coder.add_sa_codes(codes[sources])
        packed = faiss.IndexPQFastScan(self._coder, _BLOCK)  # type: ignore[arg-type]
        self._coder.reset()
        arrays = {
            "mean": self._mean,
            **dict(zip(("projection", "projection steps"), to_bytes(self._for_queries), strict=True)),
            **dict(zip(("centroids", "centroid steps"), self._stored_centroids, strict=True)),
            "codebook": faiss.vector_to_array(self._coder.pq.centroids),
            "sizes": sizes,
            "labels": labels[sources].astype(np.int32),
            "codes": faiss.rev_swig_ptr(packed.codes.get(), packed.codes.size()).reshape(len(sources), -1).copy(),
        }
        return {f"{name} {key}": array for key, array in arrays.items()}

    def _project(self, vectors: np.ndarray) -> np.ndarray:
        rows = vectors @ self._for_rows
        rows -= self._mean @ self._for_rows
        return rows

    def _nearest(self, rows: np.ndarray) -> np.ndarray:
        closeness = rows[:, self._main] @ self._means.T
        closeness -= np.square(self._means).sum(1) / 2
        return closeness.argmax(1).astype(np.int16)


class Lists:
    def __init__(self, file: ArrayFile, name: str) -> None:
        self._file, self._name = file, name
        own = {key.removeprefix(f"{name} "): array for key, array in file.arrays.items()}
        self._mean, self._sizes = own["mean"], own["sizes"]
        self._projection = from_bytes(own["projection"], own["projection steps"])
        padded = self._sizes + -self._sizes % _BLOCK
        self._starts, self._padded, self._unread = padded.cumsum() - padded, padded, self._sizes > 0

        width, metric = self._projection.shape[1], faiss.METRIC_INNER_PRODUCT
        self._centroids = faiss.IndexFlatIP(width)
        self._centroids.add(from_bytes(own["centroids"], own["centroid steps"]))
        self._index: Any = faiss.IndexIVFPQFastScan(
            self._centroids, width, len(padded), width // _DIMENSIONS_A_CODE, _BITS, metric, _BLOCK
        )
        faiss.copy_array_to_vector(own["codebook"].copy(), self._index.pq.centroids)
        self._index.by_residual = self._index.is_trained = True

    def search(
        self, vector: np.ndarray, count: int, share: float, passing: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The labels and products of the best `count` in the likeliest lists, which hold `share` of the vectors.
        `passing` has a bit for each label."""
        query = vector[None] @ self._projection
        if not (length := np.linalg.norm(query)):
            return np.empty(0, np.int64), np.empty(0, np.float32)
        query /= length
        (order,) = self._centroids.search(query, len(self._sizes))[1]
        probed = order[: 1 + np.searchsorted(self._sizes[order].cumsum(), share * self._sizes.sum())]
        for number in probed[self._unread[probed]].tolist():
            self._read(number)
        selector = None if passing is None else faiss.IDSelectorBitmap(len(passing), faiss.swig_ptr(passing))
        settings = faiss.SearchParametersIVF(nprobe=len(probed), sel=selector)  # type: ignore[call-arg]
        (products,), (labels,) = self._index.search(query, min(count, int(self._sizes.sum())), params=settings)
        return labels[labels >= 0], products[labels >= 0] * length + vector @ self._mean

    def _read(self, number: int) -> None:
        lists, size, start = self._index.invlists, int(self._sizes[number]), int(self._starts[number])
        lists.resize(number, size)
        codes = faiss.rev_swig_ptr(lists.get_codes(number), int(self._padded[number]) * self._index.code_size)
        self._file.copy(f"{self._name} codes", start, codes)
        self._file.copy(f"{self._name} labels", start, labels := np.empty(size, np.int32))
        faiss.rev_swig_ptr(lists.get_ids(number), size)[:] = labels
        self._index.ntotal += size
        self._unread[number] = False


def to_bytes(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A byte a value, and each column's lowest value and step."""
    lowest = values.min(0)
    step = (values.max(0) - lowest) / 255
    return np.rint((values - lowest) / np.where(step, step, 1)).astype(np.uint8), np.array([lowest, step], np.float32)


def from_bytes(stored: np.ndarray, steps: np.ndarray) -> np.ndarray:
    values = stored * steps[1]
    values += steps[0]
    return values


def _projections(centred: np.ndarray, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One for rows and one for queries, which together keep their products; and where the main directions went."""
    strengths, axes = np.linalg.eigh(queries)
    roots = np.sqrt(strengths.clip(strengths[-1] * 1e-10 or 1))
    rows = centred[:: 1 + len(centred) // (4 * _ROWS_FOR_CODES)]
    stretch = axes * roots
    directions = np.linalg.eigh(stretch.T @ (rows.T @ rows) @ stretch)[1][:, ::-1]
    # Each code gets a strong direction and a weak one, so that all have about as much to say.
    half = min(_DIMENSIONS, len(roots)) // 4 * 2
    order = np.column_stack([np.arange(half), np.arange(half, 2 * half)[::-1]]).ravel()
    for_rows, for_queries = stretch @ directions[:, order], axes / roots @ directions[:, order]
    spread = (rows @ for_rows.astype(np.float32)).std() or 1
    main = np.flatnonzero(order < _CLUSTERED_DIMENSIONS)
    return (for_rows / spread).astype(np.float32), (for_queries * spread).astype(np.float32), main
