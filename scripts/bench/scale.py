"""Every command and API call on libraries of three sizes, and how much of exact search the shortlist keeps."""

import sys
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from bench.libraries import indexed_library
from bench.timing import print_table, run_command, seconds
from seesay import Seesay
from seesay.data.dataset import objects_present
from seesay.data.formats import read_dataset
from seesay.detectors.regions import Regions

_SIZES = (10, 1_000, 10_000)
_MOST_TO_ENCODE = 1_000


def run(data: Path, scratch: Path) -> None:
    flickr, coco = read_dataset(data / "flickr8k"), read_dataset(data / "coco")
    examples = flickr.test + coco.test + flickr.train + coco.train
    sentences = [example.captions[0] for example in coco.test[:100]]
    (scratch / "sentences.txt").write_text("\n".join(" ".join(sentence.split()) for sentence in sentences))
    table = defaultdict(list)
    for size in _SIZES:
        folder = scratch / str(size)
        regions = indexed_library(examples[:size], folder)
        cells = _commands(folder, scratch / "sentences.txt", sentences[0], size)
        with Seesay(index=folder / "index", device="cpu") as app:
            cells |= _calls(app, folder / "photos", sentences)
            for kind, queries in (("sentences", sentences), ("object names", list(objects_present(coco.test)))):
                cells[f"Share of exact search's top 10, {kind}"] = _recall(app, regions, queries)
        cells["Index on disk, a photo"] = (
            f"{sum(f.stat().st_size for f in (folder / 'index').iterdir()) / size / 1000:.1f} KB"
        )
        for title, cell in cells.items():
            table[title].append(cell)
    print_table(["", *(f"{size:,} photos" for size in _SIZES)], ([title, *cells] for title, cells in table.items()))


def _commands(folder: Path, sentences: Path, query: str, size: int) -> dict[str, str]:
    photos, photo = folder / "photos", folder / "photos" / "000000.jpg"

    def timed(*arguments: object, index: str = "index") -> str:
        taken, peak = run_command(
            [sys.executable, "-m", "seesay", *arguments, "--device", "cpu", "--index", folder / index]
        )
        return f"{taken:.1f} s, {peak:.0f} MB"

    return {
        "`index`, first time": timed("index", photos, index="new") if size <= _MOST_TO_ENCODE else "not run",
        "`search`, building its shortlist": timed("search", query),
        "`index`, nothing new": timed("index", photos),
        "`search`": timed("search", query),
        "`search FOLDER`": timed("search", query, photos),
        "`search --draw`": timed("search", query, "--draw", folder / "drawn"),
        "`search --queries`, 100": timed("search", "--queries", sentences),
        "`align`, one photo": timed("align", photo, query),
        "`match`, all photos, 100 sentences": timed("match", photos, "--sentences", sentences),
        "`caption`, one photo": timed("caption", photo),
        "`caption`, all photos": timed("caption", photos),
    }


def _calls(app: Seesay, photos: Path, sentences: list[str]) -> dict[str, str]:
    photo = photos / "000000.jpg"
    calls: dict[str, Callable[[str], object]] = {
        "`app.index`, nothing new": lambda _: app.index(photos),
        "`app.search`": app.search,
        "`app.align`": partial(app.align, photo),
        "`app.match`, 10 sentences": lambda _: app.match(photo, sentences[:10]),
        "`app.caption`": lambda _: app.caption(photo),
        "`app.caption`, with regions": lambda _: app.caption(photo, regions=True),
    }
    return {
        title: f"{1000 * np.median([seconds(partial(call, text)) for text in sentences[:7]]):.0f} ms"
        for title, call in calls.items()
    }


def _recall(app: Seesay, regions: Regions, texts: list[str]) -> str:
    queries = app.model.aligner.read(texts)
    exact = np.argsort(-app.model.aligner.rate(queries, regions["codes"]).scores)[:, :10]
    found = ([int(Path(hit.path).stem) for hit in result.results] for result in app.search_many(texts))
    return f"{np.mean([np.isin(best, rows).mean() for best, rows in zip(exact, found, strict=True)]):.1%}"
