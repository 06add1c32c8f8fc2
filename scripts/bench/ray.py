"""What Ray adds to the cost of indexing a photo, on the cores that one process would use."""

from pathlib import Path

from bench.libraries import enlarged_photos
from bench.pace import Pace
from bench.timing import print_table
from seesay import Seesay
from seesay.data.formats import read_dataset

PHOTOS, WARM_UP = 320, 64


def run(data: Path, scratch: Path) -> None:
    examples = read_dataset(data / "coco").test
    folder = enlarged_photos(examples[:PHOTOS], (640, 480), scratch / "photos")
    with Seesay(index=scratch / "unused", device="cpu") as app:  # So that neither contender exports the graphs.
        list(app.model.detector.detect([examples[0].path]))
    paces = {}
    for name, address in (("One process", None), ("`--ray local`", "local")):
        with Seesay(index=scratch / str(address), device="cpu") as app:
            app.index(folder, pace := Pace(WARM_UP), ray=address)
        paces[name] = pace
    alone, spread = paces.values()
    rows = [
        [name, f"{1000 * pace.wall:.1f} ms", f"{1000 * pace.cpu:.1f} ms", f"{pace.start_up:.1f} s"]
        for name, pace in paces.items()
    ]
    rows.append(["Ray adds", f"{spread.wall / alone.wall - 1:+.1%}", f"{spread.cpu / alone.cpu - 1:+.1%}", ""])
    print_table([f"{PHOTOS} photos of 640 x 480", "A photo, once started", "CPU, all processes", "Start-up"], rows)
