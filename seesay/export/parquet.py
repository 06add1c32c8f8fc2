"""Parquet through pyarrow, which is an extra, and captions as a table of it."""

import io
from collections.abc import Sequence
from importlib.util import find_spec
from typing import BinaryIO

from seesay.errors import SeesayError
from seesay.export.text import encodable
from seesay.results import Caption

MARK = {b"written_by": b"seesay"}


def require_pyarrow() -> None:
    if not find_spec("pyarrow"):
        raise SeesayError("Parquet needs another package: pip install pyarrow")


def is_ours(stream: BinaryIO) -> bool:
    import pyarrow as pa
    from pyarrow import parquet

    try:
        return MARK.items() <= (parquet.read_schema(stream).metadata or {}).items()
    except pa.ArrowException:
        return False


def caption_bytes(captions: Sequence[Caption]) -> bytes:
    """The fields of the JSON, a row for each photo."""
    import pyarrow as pa
    from pyarrow import parquet

    region = pa.struct({"box": pa.list_(pa.int32(), 4), "score": pa.float32(), "caption": pa.string()})
    columns = {"path": pa.string(), "caption": pa.string(), "alternatives": pa.list_(pa.string())}
    schema = pa.schema(columns | {"regions": pa.list_(region)}, MARK)
    rows = [vars(each) | {"path": encodable(each.path), "regions": list(map(vars, each.regions))} for each in captions]
    parquet.write_table(pa.Table.from_pylist(rows, schema), file := io.BytesIO())
    return file.getvalue()
