"""The index as a Parquet file, a row for each photo, written a row group at a time."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from seesay.captioning import CaptionRequest, caption_photos
from seesay.detectors.regions import REGIONS, Regions, decode_vectors, pixel_box
from seesay.errors import SeesayError, UsageError
from seesay.export.parquet import MARK, is_ours, require_pyarrow
from seesay.export.target import Target
from seesay.export.text import encodable
from seesay.locations import as_path
from seesay.model import Model
from seesay.progress import progress_bar
from seesay.results import Caption
from seesay.retrieval.filters import Filter
from seesay.retrieval.store import Store
from seesay.runtime.batches import in_batches

log = logging.getLogger(__name__)

ROWS_A_GROUP = 2048


def export_index(store: Store, model: Model, wanted: Filter, path: Path, captions: bool) -> int:
    """The file shows one state of the index, and appears only when it is whole."""
    if path.suffix.lower() != ".parquet":
        raise UsageError(f"{path}: the name must end in .parquet")
    require_pyarrow()
    from pyarrow import parquet

    if captions:
        model.part("captioner")
    target, detector = Target(path, is_ours), model.detector
    about = MARK | {b"encoder": detector.encoder.name.encode(), b"detector": detector.fingerprint.encode()}
    written, writer = 0, None
    with store.reading(), target.explaining_errors(), target.replacing() as scratch, ExitStack() as opened:
        bar = opened.enter_context(progress_bar("Exporting", total=(total := store.count(wanted)), unit="photo"))
        for rows in in_batches(store.in_path_order(detector.fingerprint, wanted), ROWS_A_GROUP):
            paths, contents, dates, ids = zip(*rows, strict=True)
            photos = store.regions(ids, detector.record)
            table = _table(paths, contents, dates, photos).replace_schema_metadata(about)
            if captions:
                table = table.append_column("caption", [_captions(model, paths, photos)])
            # Dictionaries only slow the writing of vectors.
            writer = writer or opened.enter_context(parquet.ParquetWriter(scratch, table.schema, use_dictionary=False))
            writer.write_table(table)
            written += len(rows)
            bar.update(len(rows))
        if not written:
            where = f"in {wanted.folder}" if wanted.folder else "at all"
            raise SeesayError(f"the index has no photos {where} that this model has encoded")
        target.holds_earlier_results()
    if written < total:
        log.warning("Left out %d photos that another model indexed; run seesay index FOLDER.", total - written)
    return written


def _table(paths: Sequence[str], contents: Sequence[bytes], dates: Sequence[str], photos: Regions) -> Any:
    import pyarrow as pa

    def nested(array: np.ndarray) -> Any:
        column = pa.array(array.ravel())
        for length in array.shape[:0:-1]:
            column = pa.FixedSizeListArray.from_arrays(column, length)
        return column

    vectors = decode_vectors(photos["codes"])
    boxes = [[pixel_box(photo, region) for region in range(1, REGIONS)] for photo in photos]
    return pa.table(
        {
            "path": list(map(encodable, paths)),
            "content": [content.hex() for content in contents],
            "taken": np.array(dates, "datetime64[ms]"),
            "width": photos["size"][:, 0],
            "height": photos["size"][:, 1],
            "vector": nested(vectors[:, 0].astype(np.float32)),
            "boxes": nested(np.array(boxes, np.int32)),
            "box_scores": nested(photos["scores"][:, 1:]),
            "box_vectors": nested(vectors[:, 1:].astype(np.float16)),
        }
    )


def _captions(model: Model, paths: Sequence[str], photos: Regions) -> list[str]:
    results = caption_photos(model, list(map(as_path, paths)), CaptionRequest(), iter(photos))
    return [result.caption for result in results if isinstance(result, Caption)]
