"""seesay and its peers on a CPU, from files on disk to the answer. Each lives in a process of its own."""

import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from bench.libraries import enlarged_photos, indexed_library
from bench.timing import peak_memory, print_table, run_command, seconds, take_turns
from seesay import Seesay
from seesay.data.formats import read_dataset
from seesay.detectors.regions import decode_vectors
from seesay.encoder.base import DEFAULT_ENCODER

_OURS, _PEER, _ONNX, _PAPER = NAMES = "seesay", "peer", "peer on ONNX Runtime", "paper's way"
_ROUNDS, _LIBRARY, _PHOTOS, _PAPER_PHOTOS, _SINGLE_QUERIES, _FILE_QUERIES = 3, 1000, 32, 1, 20, 96

_contender: Any = None


class Ours:
    def __init__(self, index: Path) -> None:
        self.app = Seesay(index=index, device="cpu")

    def index(self, folder: Path) -> None:
        with tempfile.TemporaryDirectory() as fresh, Seesay(index=fresh, device="cpu") as app:
            app.model = self.app.model
            app.index(folder)

    def search(self, queries: Sequence[str]) -> None:
        list(self.app.search_many(queries))

    def caption(self, folder: Path) -> None:
        list(self.app.caption_many([folder]))


def _start(name: str, encoder: str, scratch: Path) -> None:
    global _contender
    if name == _OURS:
        _contender = Ours(scratch / "index")
    else:
        from bench import peers

        kind = {_PEER: peers.Peer, _ONNX: peers.OnnxPeer, _PAPER: peers.PapersWay}[name]
        _contender = kind(encoder, scratch / "peer.faiss")


def _time(method: str, inputs: Sequence[object]) -> float:
    time.sleep(0.5)  # The contender before this one has threads that spin for a moment after its turn.
    return seconds(lambda: [getattr(_contender, method)(argument) for argument in inputs])


def run(data: Path, scratch: Path, with_indexing: bool = True) -> None:
    import faiss
    from huggingface_hub import snapshot_download

    from bench import peers

    encoder = snapshot_download(DEFAULT_ENCODER)
    coco = read_dataset(data / "coco").test
    queries = [example.captions[0] for example in coco]
    flat = faiss.IndexFlatIP(768)
    flat.add(decode_vectors(indexed_library(read_dataset(data / "flickr8k").test[:_LIBRARY], scratch)["codes"][:, 0]))
    faiss.write_index(flat, str(scratch / "peer.faiss"))
    peers.OnnxPeer.export(encoder, scratch)
    workers = {name: ProcessPoolExecutor(1, get_context("spawn"), _start, (name, encoder, scratch)) for name in NAMES}

    def timed(name: str, method: str, inputs: Sequence[object], count: int = 1) -> float:
        return 1000 * workers[name].submit(_time, method, inputs).result() / count

    def indexing(title: str, size: tuple[int, int]) -> tuple[str, dict[str, float]]:
        counts = {name: _PAPER_PHOTOS if name == _PAPER else _PHOTOS for name in NAMES}
        folders = {
            count: enlarged_photos(coco[:count], size, scratch / f"{size[0]}-{count}") for count in {*counts.values()}
        }
        turns = {n: partial(lambda n, _: timed(n, "index", [folders[counts[n]]], counts[n]), n) for n in NAMES}
        return title, take_turns(turns, _ROUNDS)

    def querying(title: str, count: int, batch: int) -> tuple[str, dict[str, float]]:
        def turn(name: str, number: int) -> float:
            batches = [queries[at : at + batch] for at in range(number * count, (number + 1) * count, batch)]
            return timed(name, "search", batches, count)

        return title, take_turns({name: partial(turn, name) for name in NAMES[:3]}, _ROUNDS)

    warm_up = enlarged_photos(coco[-2:], (640, 480), scratch / "warm-up")
    names = NAMES if with_indexing else NAMES[:3]
    for name in names:
        timed(name, "index", [warm_up] * with_indexing)
        timed(name, "search", [queries[-1:], queries[-4:]])
    sizes = {"Index a 640 x 480 photo": (640, 480), "Index a 12-megapixel photo": (4000, 3000)}
    rows = [
        *(indexing(title, size) for title, size in sizes.items() if with_indexing),
        querying("Warm query, one at a time", _SINGLE_QUERIES, 1),
        querying("Warm query, in a file of them", _FILE_QUERIES, _FILE_QUERIES),
    ]
    memory = {name: workers[name].submit(peak_memory).result() for name in names}
    timed(_OURS, "caption", [warm_up])
    captioning = {_OURS: lambda _: timed(_OURS, "caption", [scratch / "photos"], _LIBRARY)}
    rows.append(("Caption an indexed photo, in a batch", take_turns(captioning, _ROUNDS)))
    for worker in workers.values():
        worker.shutdown()

    commands: dict[str, list[object]] = {
        _OURS: [sys.executable, "-m", "seesay", "search", "--device", "cpu", "--index", scratch / "index"],
        _PEER: [sys.executable, peers.__file__, encoder, scratch / "peer.faiss"],
    }
    peaks: dict[str, float] = {}

    def one_command(name: str, number: int) -> float:
        taken, peaks[name] = run_command([*commands[name], queries[number]])
        return 1000 * taken

    rows.append(("One search command", take_turns({n: partial(one_command, n) for n in commands}, _ROUNDS)))
    print_table(["Milliseconds", *NAMES], ([title, *(_cell(times, name) for name in NAMES)] for title, times in rows))
    peak_rows = ("Indexing and querying" if with_indexing else "Querying", memory), ("One search command", peaks)
    print_table(["Peak MB", *NAMES], ([t, *(f"{mb[n]:.0f}" if n in mb else "" for n in NAMES)] for t, mb in peak_rows))


def _cell(times: dict[str, float], name: str) -> str:
    if name not in times:
        return ""
    return f"{times[name]:.1f}" if name == _OURS else f"{times[name]:.0f} ({times[name] / times[_OURS]:.2f}x)"
