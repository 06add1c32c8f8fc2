"""Captions as a CSV file that is safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Sequence

from seesay.export.text import readable
from seesay.results import Caption

# Excel drops these quotes when it saves, so a table that was edited there no longer counts as ours.
SIGNATURE = re.compile(rb'\xef\xbb\xbf"path","caption"(?:\r\n|,"alternative_1"|,"region_1")')

# Where the list separator is a semicolon, Excel starts a cell after one, quoted or not.
_BEFORE_A_FORMULA = re.compile(r'(?:^|(?<=;))(?=[\s"]*[-=+@－＝＋＠])')


def csv_bytes(captions: Sequence[Caption]) -> bytes:
    """A row for each photo. Without the byte order mark, Excel would not read it as UTF-8."""
    alternatives = max(len(each.alternatives) for each in captions)
    regions = max(len(each.regions) for each in captions)
    columns = ["path", "caption", *(f"alternative_{n}" for n in range(1, alternatives + 1))]
    columns += [f"{name}_{n}" for n in range(1, regions + 1) for name in ("region", "box")]
    text = io.StringIO()
    writer = csv.DictWriter(text, columns, quoting=csv.QUOTE_ALL)
    writer.writeheader()
    writer.writerows({column: _inert(cell) for column, cell in _row(each).items()} for each in captions)
    return text.getvalue().encode("utf-8-sig")


def _row(caption: Caption) -> dict[str, str]:
    row = {"path": caption.path, "caption": caption.caption}
    row |= {f"alternative_{n}": text for n, text in enumerate(caption.alternatives, 1)}
    for n, region in enumerate(caption.regions, 1):
        row |= {f"region_{n}": region.caption, f"box_{n}": str(list(region.box))}
    return row


def _inert(cell: str) -> str:
    return _BEFORE_A_FORMULA.sub("'", readable(cell))
