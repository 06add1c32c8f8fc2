"""Working through many inputs a batch at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

import numpy as np

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_batches(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    remaining = iter(items)
    return iter(lambda: list(islice(remaining, size)), [])


def in_slices(rows: np.ndarray, size: int) -> list[np.ndarray]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def one_ahead(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """`map`, with the next item worked on while the caller uses this one's result."""
    if not items:
        return
    result = work(items[0])
    with ThreadPoolExecutor(1) as worker:
        for item in items[1:]:
            coming = worker.submit(work, item)
            yield result
            result = coming.result()
    yield result
