"""Libraries of any size, whose photos each take their 20 regions from 20 real ones. A region keeps its rank."""

import os
import sqlite3
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from seesay.align.aligner import Aligner
from seesay.align.scoring import Evidence, Query, word_products
from seesay.data.cache import content_key
from seesay.detectors.detector import Detector
from seesay.detectors.regions import REGIONS, Regions
from seesay.retrieval.array_file import ArrayFile
from seesay.retrieval.inverted import from_bytes
from seesay.retrieval.store import INDEX_FILE, Store

_PHOTOS_A_STEP = 4096
PHOTOS_A_FOLDER = 200
_RESCORED = 50

Best = list[dict[int, float]]
"""For each query, the numbers and scores of its ten best photos, best first."""


def photo_path(root: Path, number: int) -> Path:
    return root / f"album {number // PHOTOS_A_FOLDER:04}" / f"IMG_{number:07}.jpg"


def empty_photos(root: Path, count: int) -> Path:
    for number in range(count):
        if not number % PHOTOS_A_FOLDER:
            photo_path(root, number).parent.mkdir(parents=True)
        photo_path(root, number).touch()
    return root


def photo_number(path: str) -> int:
    return int(Path(path).stem.removeprefix("IMG_"))


def date_taken(number: int) -> datetime:
    return datetime(2005, 1, 1) + timedelta(minutes=10 * number)


def random_mix(real: int, photos: int) -> np.ndarray:
    """(photos, regions): the real photo that each region is from. A longer mix begins with a shorter one."""
    return np.random.default_rng(0).integers(real, size=(photos, REGIONS), dtype=np.int32)


def mixed(real: Regions, mix: np.ndarray) -> Regions:
    photos = real[mix[:, 0]]
    for field in ("codes", "boxes", "scores"):
        photos[field] = real[field][mix, np.arange(REGIONS)]
    return photos


def fill(folder: Path, detector: Detector, real: Regions, mix: np.ndarray) -> None:
    """Add the photos of `mix` that the index lacks. Photo n gets id n + 1, and has no file."""
    Store(folder, create=True).close()
    with closing(sqlite3.connect(folder / INDEX_FILE)) as database:
        # A log would write everything twice.
        database.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -400000")
        names = detector.fingerprint, detector.encoder.fingerprint
        database.execute("INSERT OR IGNORE INTO detectors VALUES (?, ?)", names)
        (first,) = database.execute("SELECT count(*) FROM photos").fetchone()
        for start in range(first, len(mix), _PHOTOS_A_STEP):
            photos = mixed(real, mix[start : start + _PHOTOS_A_STEP])
            numbers = range(start, start + len(photos))
            paths = [str(photo_path(Path("/home/someone/Pictures"), number)) for number in numbers]
            contents, dates = list(map(content_key, paths)), map(str, map(date_taken, numbers))
            records = zip(contents, photos.view(np.uint8).reshape(len(photos), -1), strict=True)
            database.executemany(f"INSERT INTO regions VALUES (NULL, '{detector.fingerprint}', ?, ?)", records)
            files = zip(map(os.fsencode, paths), contents, dates, strict=True)
            database.executemany("INSERT INTO photos VALUES (NULL, ?, 0, 0, ?, ?)", files)
        database.commit()
        database.execute("PRAGMA journal_mode = WAL")


def exact_best(aligner: Aligner, queries: list[Query], real: Regions, mix: np.ndarray, index: Path) -> Best:
    """Each query's ten best photos. Every photo is scored, from its real regions' products and the adapter's vector
    that `index` keeps at 8 bits; the best _RESCORED are then scored plainly."""
    blend, scales = aligner.blend, aligner.traits(real["codes"])[:, :REGIONS]
    scenes = np.stack([query.scene for query in queries])
    scene, commonness = np.full((len(queries), len(mix)), np.nan, np.float32), np.zeros(len(mix), np.float32)
    for file in filter(None, map(ArrayFile.open, index.glob("*.segment"))):
        traits, rows = from_bytes(file.arrays["traits"], file.arrays["trait steps"]), file.arrays["ids"] - 1
        scene[:, rows], commonness[rows] = scenes[:, :-1] @ traits[:, REGIONS:-1].T, traits[:, -1]
    if np.isnan(scene).any():
        raise ValueError("the index's segments do not cover every photo")
    codes, best = real["codes"].astype(np.float32).reshape(len(real) * REGIONS, -1), []
    by_rank = np.ascontiguousarray(mix.T, np.intp)
    for query, own_scene in zip(queries, scene, strict=True):
        products = (codes @ np.vstack([query.sentence_vector, query.word_vectors]).T).reshape(len(real), REGIONS, -1)
        word_products(products[..., 1:], query.word_offsets, scales)
        tables, (region, alignment) = products.transpose(1, 0, 2).copy(), np.empty((2, len(mix)), np.float32)
        for start in range(0, len(mix), _PHOTOS_A_STEP):
            step = slice(start, start + _PHOTOS_A_STEP)
            most = tables[0].take(by_rank[0, step], 0)
            for table, rows in zip(tables[1:], by_rank[1:, step], strict=True):
                np.maximum(most, table.take(rows, 0), out=most)
            region[step], alignment[step] = most[:, 0], most[:, 1:].sum(1)
        evidence = Evidence(tables[0, by_rank[0], 0], region, alignment, own_scene, commonness + query.scene[-1])
        rows = np.argpartition(-blend.weights_for([query]).combine(evidence)[0], _RESCORED)[:_RESCORED]
        (scores,) = aligner.rate([query], mixed(real, mix[rows])["codes"]).scores
        best.append({int(rows[at]): float(scores[at]) for at in np.argsort(-scores)[:10]})
    return best
