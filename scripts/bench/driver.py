"""The most photos a second that the driver can take from Ray and store. The workers make up records of the real
size in place of encoding, and the files are empty."""

from collections.abc import Generator, Iterator
from contextlib import closing
from pathlib import Path

import numpy as np

from bench.pace import Pace
from bench.synthetic import date_taken, empty_photos
from bench.timing import print_table
from seesay.cluster import Cluster
from seesay.data.cache import content_key
from seesay.data.folders import PhotoFile
from seesay.model import Model
from seesay.retrieval.intake import Identified, NewShard, Outcome
from seesay.retrieval.store import Store
from seesay.retrieval.update import update_index
from seesay.runtime.batches import in_batches

PHOTOS, WARM_UP = 100_000, 2_000


def made_up(model: Model, files: list[PhotoFile]) -> Iterator[list[Outcome]]:
    noise = np.random.default_rng().bytes(model.detector.record.itemsize - 16)
    contents = [content_key(file.path) for file in files]
    yield [
        Identified(file, content, date_taken(int.from_bytes(content[:2])), content + noise)
        for file, content in zip(files, contents, strict=True)
    ]


def run(data: Path, scratch: Path) -> None:
    def spread(files: list[PhotoFile], _: list[NewShard]) -> Generator[list[Outcome], None, None]:
        with cluster.joined() as pool:
            yield from cluster.run(pool, made_up, in_batches(files, pool.job_size()), in_order=False)

    cluster = Cluster("local", model := Model(device="cpu"), "cpu")
    folder = empty_photos(scratch.resolve() / "photos", PHOTOS)
    with closing(Store(scratch / "index", create=True)) as store:
        report = update_index(store, model.detector, folder, pace := Pace(WARM_UP), spread=spread)
    assert report.added == PHOTOS
    print_table(
        [f"{PHOTOS:,} records of {model.detector.record.itemsize:,} bytes", "Photos a second"],
        [
            ["Received and stored, with the workers on the same cores", f"{1 / pace.wall:,.0f}"],
            ["A second of the driver's own CPU time", f"{1 / pace.own_cpu:,.0f}"],
        ],
    )
