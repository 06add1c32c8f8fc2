"""What the index's SQL costs at scale. Synthetic: the files and the records are empty, so no vector is searched."""

import sys
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np

from bench.synthetic import date_taken, empty_photos, photo_path
from bench.timing import print_table, run_command, seconds
from seesay import Seesay
from seesay.data.cache import content_key
from seesay.data.folders import PhotoFile, find_photos
from seesay.retrieval.filters import EVERYTHING, Filter
from seesay.retrieval.selection import Selection
from seesay.retrieval.store import Store

_FILES, _ROWS = 100_000, 1_000_000


def run(data: Path, scratch: Path) -> None:
    real, other = empty_photos(scratch.resolve() / "real", _FILES), scratch.resolve() / "other"
    with Seesay(index=scratch / "index", device="cpu") as app, closing(Store(app.index_folder, True)) as store:
        detector = app.model.detector

        def put(number: int, file: PhotoFile | None = None) -> None:
            file, content = file or PhotoFile(str(photo_path(other, number)), 0, 0), content_key(str(number))
            store.put_regions(content, detector.fingerprint, detector.encoder.fingerprint, np.void(0))
            store.put_photo(file, content, date_taken(number))

        with store.writing():
            for number, file in enumerate(find_photos(real).photos):
                put(number, file)
            for number in range(_FILES, _ROWS):
                put(number)
        store.give_back_space()  # Or the first commit would pay for this one's log.
        rows = [[title, f"{1000 * seconds(work):.1f} ms"] for title, work in _jobs(app, store, real, put).items()]
        rescan = [sys.executable, "-m", "seesay", "index", real, "--device", "cpu", "--index", app.index_folder]
        rows.append([f"`seesay index`, {_FILES:,} unchanged files", "{:.1f} s, {:.0f} MB".format(*run_command(rescan))])
        rows.append(["On disk, a photo, without its record", f"{app.info().bytes / _ROWS:.0f} bytes"])
    print_table([f"{_ROWS:,} synthetic photos", ""], rows)


def _jobs(app: Seesay, store: Store, folder: Path, put: Callable[[int], None]) -> dict[str, Callable[[], object]]:
    def select(selection: Selection) -> None:
        with store.reading():
            selection.allowed()

    def commit() -> None:
        with store.writing():
            put(_ROWS)

    filters = {"all photos": EVERYTHING, "a tenth, by folder": Filter(folder), "a year": Filter(None, "2010", "2010")}
    selects = {
        name: partial(select, Selection(store, app.model.detector.fingerprint, wanted))
        for name, wanted in filters.items()
    }
    return {
        **{f"Selecting {name}, first time": work for name, work in selects.items()},
        "Committing a photo": commit,
        **{f"Selecting {name}, after that": work for name, work in selects.items()},
        "`photos()`": app.photos,
        "`photos(folder)`, the oldest tenth": partial(app.photos, folder),
        "`photo_id` and `photo_path`": lambda: app.photo_path(app.photo_id(photo_path(folder, 0)) or ""),
        "`info()`": app.info,
    }
