"""The web server under 16 clients while it indexes, and what it adds to a warm query."""

import multiprocessing
import random
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path

import httpx
import numpy as np
import psutil

from bench.timing import print_table, seconds
from seesay import Seesay
from seesay.data.formats import read_dataset
from seesay.web.server import serving

_CLIENTS, _PAGE, _MEMORY_READINGS = 16, 30, 6
_PHOTOS_A_SECOND = 20
"""More than a CPU indexes, so that indexing outlasts the clients."""


def run(data: Path, scratch: Path, duration: int = 60) -> None:
    examples = read_dataset(data / "flickr8k").train[: _PHOTOS_A_SECOND * duration + 10 * _PAGE]
    (scratch / "photos").mkdir()
    for example in examples:
        (scratch / "photos" / example.path.name).symlink_to(example.path)
    sentences = [caption for example in examples for caption in example.captions]
    with _server(scratch, scratch / "photos") as (client, process, _):
        while (status := _status(client))["photos"] < _PAGE:
            if status["problem"]:
                raise RuntimeError(status["problem"])
            time.sleep(0.5)
        _under_load(client, process, sentences, duration)
    with _server(scratch, None) as (client, _, direct_search):
        _added_time(client, direct_search, sentences[:duration])


@contextmanager
def _server(scratch: Path, folder: Path | None) -> Iterator[tuple[httpx.Client, psutil.Process, Callable]]:
    """A client, the server's process, and a function that times a search inside that process."""
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("spawn").Process(target=_serve, args=(scratch / "index", folder, theirs))
    process.start()
    theirs.close()

    def direct_search(query: str, k: int) -> float:
        ours.send((query, k))
        return ours.recv()

    try:
        with httpx.Client(base_url=ours.recv(), timeout=300, trust_env=False) as client:
            yield client, psutil.Process(process.pid), direct_search
    finally:
        ours.send(None)
        process.join()


def _serve(index: Path, folder: Path | None, pipe: Connection) -> None:
    with Seesay(index=index, device="cpu") as app, serving(app, folder, port=0) as url:
        pipe.send(url)
        for query, k in iter(pipe.recv, None):
            pipe.send(seconds(partial(app.search, query, k=k)))


def _status(client: httpx.Client) -> dict:
    return client.get("/api/status").json()


def _under_load(client: httpx.Client, server: psutil.Process, sentences: Sequence[str], duration: int) -> None:
    times: dict[str, list[float]] = defaultdict(list)
    errors: list[httpx.HTTPError] = []

    def get(kind: str, route: str, **parameters: str | int | list[str]) -> httpx.Response:
        answer = client.get(route, params=parameters or None).raise_for_status()
        times[kind].append(answer.elapsed.total_seconds())
        return answer

    def visit(chance: random.Random) -> None:
        """What the page asks for when someone searches and opens a result."""
        sentence = chance.choice(sentences)
        hits = get("Search", "/api/search", q=sentence, k=_PAGE).json()["results"]
        for hit in hits[:8]:
            get("Thumbnail", hit["thumbnail"])
        get("Eight captions", "/api/captions", id=[hit["id"] for hit in hits[:8]])
        get("Region captions", f"/api/photos/{hits[0]['id']}/caption", regions="true")
        get("Align", f"/api/photos/{hits[0]['id']}/align", sentence=sentence)

    def keep_visiting(chance: random.Random) -> None:
        while time.monotonic() < start + duration:
            try:
                visit(chance)
            except httpx.HTTPError as error:
                errors.append(error)

    visit(random.Random(0))  # Loads every network, so that the first reading of memory has them all.
    times.clear()
    start, readings = time.monotonic(), []
    with ThreadPoolExecutor(_CLIENTS) as clients:
        running = clients.map(keep_visiting, map(random.Random, range(_CLIENTS)))
        for moment in np.linspace(0, duration, _MEMORY_READINGS + 1):
            time.sleep(max(0, start + moment - time.monotonic()))
            status = _status(client)
            readings.append(
                [f"{moment:.0f}", f"{server.memory_info().rss / 1e6:.0f}", status["photos"], status["state"]]
            )
        list(running)
    print_table(
        [f"{_CLIENTS} clients during indexing", "Requests", "p50", "p95"],
        ([kind, len(taken), *map(_ms, np.percentile(taken, [50, 95]))] for kind, taken in times.items()),
    )
    print(f"\nErrors: {len(errors)}", *errors[:5], sep="\n")
    print_table(["Seconds", "Memory, MB", "Photos", "State"], readings)


def _added_time(client: httpx.Client, direct_search: Callable[[str, int], float], queries: Sequence[str]) -> None:
    def served_search(query: str, k: int) -> float:
        return seconds(lambda: client.get("/api/search", params={"q": query, "k": k}).raise_for_status())

    client.get("/api/captions", params={"id": client.get("/api/photos").json()["results"][0]["id"]})  # Ends warming.
    rows = []
    for k in (10, _PAGE):
        # Each query is asked once beforehand, so that both ways find the same things cached.
        pairs = [[ask(query, k) for ask in (served_search, direct_search, served_search)][1:] for query in queries]
        direct, served = np.transpose(pairs)
        rows.append([k, *(_ms(np.median(taken)) for taken in (direct, served, served - direct))])
    print_table(["k of a warm query", "`app.search`", "Over HTTP", "Added"], rows)


def _ms(taken: float) -> str:
    return f"{1000 * taken:.1f} ms"
