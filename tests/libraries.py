"""Indexes to test on, and looks inside them."""

import sqlite3
from contextlib import closing
from datetime import datetime, timedelta

import numpy as np
from PIL import Image

from seesay.data.folders import PhotoFile
from seesay.retrieval.store import Store


def fill_with_noise(app, folder, count, seed=0):
    """Photos that exist only in the index, taken a day apart from the start of 2019. Returns their records."""
    detector = app.model.detector
    records = np.zeros(count, detector.record)
    records["codes"] = np.random.default_rng(seed).integers(-60, 60, records["codes"].shape)
    records["boxes"], records["size"] = (0, 0, 1, 1), (300, 200)
    with closing(Store(app.index_folder, create=True)) as store, store.writing():
        for number, record in enumerate(records):
            content, taken = b"%d %d" % (seed, number), datetime(2019, 1, 1, 12) + timedelta(number)
            store.put_regions(content, detector.fingerprint, detector.encoder.fingerprint, record)
            store.put_photo(PhotoFile(str(folder / f"{number}.jpg"), 1, 1), content, taken)
    return records


def set_date_taken(photo, exif_date):
    exif = Image.Exif()
    exif.get_ifd(0x8769)[0x9003] = exif_date
    Image.open(photo).copy().save(photo, exif=exif)


def stored_records(app):
    with closing(sqlite3.connect(app.index_folder / "index.sqlite")) as database:
        return database.execute("SELECT count(*) FROM regions").fetchone()[0]
