"""The steady cost of a photo in an indexing run, from its progress calls."""

import time
from contextlib import suppress
from typing import NamedTuple

import psutil


class _Mark(NamedTuple):
    photos: int
    wall: float
    own_cpu: float
    cpu: float


class Pace:
    """Give it as `progress`. Its figures are in seconds a photo, from the end of the warm-up to the last photo."""

    def __init__(self, warm_up: int) -> None:
        self._warm_up, self._began = warm_up, time.perf_counter()
        self._marks: list[_Mark] = []

    def __call__(self, done: int, total: int) -> None:
        if done == total or (done >= self._warm_up and not self._marks):
            self._marks.append(_Mark(done, time.perf_counter(), time.process_time(), _cpu_of_all_processes()))

    @property
    def wall(self) -> float:
        return self._per_photo("wall")

    @property
    def own_cpu(self) -> float:
        return self._per_photo("own_cpu")

    @property
    def cpu(self) -> float:
        return self._per_photo("cpu")

    @property
    def start_up(self) -> float:
        """How much longer the warm-up took than its photos would have later."""
        first = self._marks[0]
        return first.wall - self._began - first.photos * self.wall

    def _per_photo(self, clock: str) -> float:
        first, last = self._marks
        return (getattr(last, clock) - getattr(first, clock)) / (last.photos - first.photos)


def _cpu_of_all_processes() -> float:
    total = 0.0
    for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])  # With that of children which have ended.
    return total
