"""Kill the indexer at random moments while its folder changes, and check the index after each kill."""

import multiprocessing
import random
import shutil
import signal
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import count
from multiprocessing.connection import Connection
from pathlib import Path

from PIL import Image

from bench.timing import print_table, seconds
from seesay import Seesay
from seesay.data.folders import find_photos
from seesay.retrieval.store import INDEX_FILE

_KILLS, _KILLS_AN_INDEX = 100, 25
_PHOTOS = 20
_QUERIES = ["a dog", "a man in a red shirt"]


def run(data: Path, scratch: Path) -> None:
    sources = [Path(file.path) for file in find_photos(data / "flickr8k").photos[:200]]
    series = [
        survive_kills(sources, scratch / str(seed), _KILLS_AN_INDEX, seed) for seed in range(_KILLS // _KILLS_AN_INDEX)
    ]
    print_table(
        ["Kills survived", "Runs that ended before their kill", "Indexes equal to a fresh build"],
        [[len(series) * _KILLS_AN_INDEX, sum(series), len(series)]],
    )


def survive_kills(sources: Sequence[Path], scratch: Path, kills: int, seed: int, model: Path | None = None) -> int:
    """Raises if any check fails. Returns how many runs ended before their kill, which do not count."""
    chance, folder = random.Random(seed), scratch / "photos"
    changes = _changing(folder, sources, chance)
    with Seesay(model, scratch / "index", "cpu") as app, Seesay(model, scratch / "fresh", "cpu") as fresh:
        fresh.model = app.model
        fresh.index(next(changes))
        typical_run, too_late = seconds(lambda: fresh.index(next(changes))), 0
        fresh.close()
        shutil.rmtree(fresh.index_folder)
        while kills:
            was_killed = _index_until_killed(model, app.index_folder, next(changes), chance.uniform(0, typical_run))
            kills, too_late = kills - was_killed, too_late + (not was_killed)
            _check_usable(app)
        resumed, wanted = _scores(app, folder), _scores(fresh, folder)
        same = resumed.keys() == wanted.keys() and all(abs(resumed[hit] - wanted[hit]) < 1e-5 for hit in wanted)
        _require(same, "the answers differ from a fresh build's")
        _require(app.photos(limit=10 * _PHOTOS) == fresh.photos(limit=10 * _PHOTOS), "the photos differ")
    return too_late


def _changing(folder: Path, sources: Sequence[Path], chance: random.Random) -> Iterator[Path]:
    """Each step adds, edits, copies, renames and deletes photos."""
    folder.mkdir(parents=True)
    names = (folder / f"{number}.jpg" for number in count())

    def write_new(path: Path) -> None:
        with Image.open(chance.choice(sources)) as source:
            source.convert("RGB").resize((chance.randint(100, 200), chance.randint(100, 200))).save(path)

    for _ in range(_PHOTOS):
        write_new(next(names))
    while True:
        yield folder
        edited, copied, renamed, *deleted = chance.sample(sorted(folder.iterdir()), 7)
        for path in (edited, next(names), next(names), next(names)):
            write_new(path)
        shutil.copy(copied, next(names))
        renamed.rename(next(names))
        for path in deleted:
            path.unlink()


def _index_until_killed(model: Path | None, index: Path, folder: Path, delay: float) -> bool:
    # The server has imported everything but run nothing: a network's threads would not survive a fork.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["seesay.api", "seesay.draw", "seesay.data.photos", "onnxruntime", "tqdm"])
    heard, said = context.Pipe(duplex=False)
    child = context.Process(target=_index, args=(model, index, folder, said))
    child.start()
    said.close()
    heard.recv()
    time.sleep(delay)
    child.kill()
    child.join()
    _require(child.exitcode in (0, -signal.SIGKILL), "the indexer failed")
    try:
        return not heard.recv()
    except EOFError:
        return True


def _index(model: Path | None, index: Path, folder: Path, said: Connection) -> None:
    with Seesay(model, index, "cpu") as app:
        list(app.model.detector.detect(sorted(folder.iterdir())[:2]))
        said.send("the networks are loaded")
        app.index(folder)
    said.send("finished")


def _check_usable(app: Seesay) -> None:
    if not (file := app.index_folder / INDEX_FILE).exists():
        return
    # On a copy, so that seesay itself is the first to open what the kill left.
    copy = Path(shutil.copytree(app.index_folder, app.index_folder.with_name("copy")))
    found = app.search(_QUERIES[0], k=10 * _PHOTOS).results
    _require(len(found) == app.info().photos, "a search does not find every indexed photo")
    app.close()
    with closing(sqlite3.connect(copy / file.name)) as database:
        _require(database.execute("PRAGMA integrity_check").fetchall() == [("ok",)], "the file is damaged")
    shutil.rmtree(copy)


def _scores(app: Seesay, folder: Path) -> dict[tuple[str, str], float]:
    results = app.search_many(_QUERIES, folder, k=10 * _PHOTOS)
    return {(result.query, hit.path): hit.score for result in results for hit in result.results}


def _require(condition: bool, problem: str) -> None:
    if not condition:
        raise RuntimeError(problem)
