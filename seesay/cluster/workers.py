"""Running jobs with Ray Data on a pool of workers, each with its own copy of the model."""

from __future__ import annotations

import logging
import os
import pickle
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any, NamedTuple

from seesay import __version__
from seesay.cluster.connection import connected, require_cluster
from seesay.errors import SeesayError, UsageError
from seesay.locations import cache_folder
from seesay.model import Model
from seesay.parts import PART_NAMES, Part
from seesay.runtime.device import share_the_machine
from seesay.runtime.network import fingerprint

log = logging.getLogger(__name__)

Work = Callable[[Model, Any], Iterable[list]]
"""Takes a job and gives its results in lists. After a worker's death, Ray runs the job again and passes over as
many lists as it had, so they must come out the same each time."""

_MOST_CORES_A_WORKER = 8
_JOBS_A_WORKER = 4
_PHOTOS_A_JOB = {False: (32, 256), True: (128, 1024)}
_MOST_BYTES_A_WAVE = 1 << 29


class Pool(NamedTuple):
    workers: int
    cores: int
    has_gpus: bool

    @classmethod
    def fitting(cls, nodes: Sequence[Mapping[str, float]], may_use_gpus: bool) -> Pool:
        """A worker for each GPU or, failing any, for a few cores, which one model keeps busy. All are alike."""
        has_gpus = may_use_gpus and any(node.get("GPU", 0) >= 1 for node in nodes)
        if not (usable := [node for node in nodes if node.get("GPU" if has_gpus else "CPU", 0) >= 1]):
            raise SeesayError("the Ray cluster has no node with a CPU to work on")
        if has_gpus:
            cores = min(int(node.get("CPU", 0) // node["GPU"]) for node in usable)
            return cls(sum(int(node["GPU"]) for node in usable), min(cores, _MOST_CORES_A_WORKER), True)
        cores = min(_MOST_CORES_A_WORKER, *(int(node["CPU"]) for node in usable))
        return cls(sum(int(node["CPU"]) // cores for node in usable), cores, False)

    def job_size(self, photos: int | None = None) -> int:
        """Large enough to fill batches, and small enough for the workers to finish together."""
        least, most = _PHOTOS_A_JOB[self.has_gpus]
        share = most if photos is None else photos // (_JOBS_A_WORKER * self.workers)
        return max(least, min(share // least * least, most))


class Workers:
    """Checks at once that it can be reached, but joins only when there is work."""

    def __init__(self, address: str, model: Model, device_asked_for: str | None) -> None:
        self._asked = (device_asked_for or "auto").lower()
        if self._asked.startswith("cuda:"):
            raise UsageError("Ray gives each worker its GPU; leave out --device, or give cuda")
        require_cluster(address)
        self.address, self.model = address, model

    @contextmanager
    def joined(self) -> Iterator[Pool]:
        import ray

        with connected(self.address):
            nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
            yield Pool.fitting(nodes, may_use_gpus=not self._asked.startswith("cpu"))

    def run(self, pool: Pool, work: Work, jobs: Iterable[object], in_order: bool) -> Generator[list, None, None]:
        """Call it inside `joined`."""
        import ray

        device = "cuda" if pool.has_gpus else self._asked if self._asked.startswith("cpu") else "cpu"
        briefing = ray.put(_Briefing(__version__, _parts_of(self.model), device, os.getcwd(), work))  # noqa: PTH109
        for wave in _waves(jobs):
            workers = min(pool.workers, len(wave))
            log.info("Working on %d Ray worker%s, on %s.", workers, "s" * (workers > 1), device)
            try:
                for block in _mapped(wave, briefing, pool._replace(workers=workers), in_order):
                    for results in map(pickle.loads, block["results"].to_pylist()):
                        if isinstance(results, SeesayError):
                            raise results
                        yield results
            except SeesayError:
                raise
            except Exception as error:  # Ray Data raises its own errors, built-in ones, and any of a worker's.
                cause = str(error).strip().rpartition("\n")[2] or type(error).__name__
                raise SeesayError(f"the Ray job failed: {cause} (every node needs seesay {__version__})") from error


class _Briefing(NamedTuple):
    version: str
    parts: list[Part]
    device: str
    working_folder: str
    work: Work


class ModelWorker:
    def __init__(self, briefing: Any, cores: int) -> None:
        import ray

        share_the_machine(cores)
        self._briefing: _Briefing = ray.get(briefing)

    def __call__(self, block: Any) -> Iterator[Any]:
        for job in map(pickle.loads, block["job"].to_pylist()):
            try:
                yield from map(_as_block, self._briefing.work(self._model, job))
            except (SeesayError, OSError) as error:
                yield _as_block(SeesayError(f"on a Ray worker: {error}"))

    @cached_property
    def _model(self) -> Model:
        version, parts, device, working_folder, _ = self._briefing
        if version != __version__:
            raise SeesayError(f"it has seesay {__version__}, and this is {version}; install the same on every node")
        with suppress(OSError):  # For relative paths, where the nodes share a disk.
            os.chdir(working_folder)
        folder = cache_folder() / "models" / fingerprint(*(part.fingerprint for part in parts))
        for part in parts:
            part.save(folder)
        return Model(folder, device)


def _as_block(results: object) -> Any:
    import pyarrow as pa

    return pa.table({"results": pa.array([pickle.dumps(results, pickle.HIGHEST_PROTOCOL)], pa.large_binary())})


def _mapped(wave: list[bytes], briefing: Any, pool: Pool, in_order: bool) -> Iterable[Any]:
    import ray.data

    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    jobs = ray.data.from_items([{"job": job} for job in wave], override_num_blocks=len(wave))
    context = jobs.context
    context.enable_progress_bars = context.print_on_execution_start = False
    context.execution_options.preserve_order = in_order
    context.target_max_block_size = 1  # Results leave a worker as they are ready, and not by the 128 MB.
    results = jobs.map_batches(
        ModelWorker,
        batch_size=None,
        batch_format="pyarrow",
        compute=ray.data.ActorPoolStrategy(size=pool.workers),
        fn_constructor_args=[briefing, pool.cores],
        num_cpus=pool.cores,
        num_gpus=int(pool.has_gpus),
    )
    # Prefetching would hold each result back until the next one came.
    return results.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0)


def _waves(jobs: Iterable[object]) -> Iterator[list[bytes]]:
    """Ray Data takes its input all at once, so that much of it goes through in several runs."""
    wave, size = [], 0
    for job in jobs:
        wave.append(pickle.dumps(job, pickle.HIGHEST_PROTOCOL))
        if (size := size + len(wave[-1])) >= _MOST_BYTES_A_WAVE:
            yield wave
            wave, size = [], 0
    if wave:
        yield wave


def _parts_of(model: Model) -> list[Part]:
    """A worker does not have the model's folder. The encoder it finds by name."""
    parts = []
    for name in PART_NAMES:
        with suppress(SeesayError):
            parts.append(model.part(name))
    return parts
