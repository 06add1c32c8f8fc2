"""Captions in rows of text: CSV, TSV, and the token files of Flickr8k, Flickr8k-CN and Flickr30k."""

import ast
import json
import re
from contextlib import suppress
from pathlib import Path

from seesay.data.annotations import MAX_ANNOTATION_BYTES, Annotations, Entry
from seesay.data.lines import parse_pairs, read_text

_PUBLISHED = {"flickr8kzh": "flickr8k-cn", "flickr8k": "flickr8k", "results_20130124": "flickr30k"}
# `photo.jpg#0`, or `photo.jpg#zhc#0` in Flickr8k-CN, which has a space where the tab would be.
_NUMBERED_NAME = re.compile(r"^([^\t\n#]+\.\w+)#(?:\w+#)?\d+(?: *(\"?[\t,;|])| )", re.MULTILINE)
# One line of Kaggle's Flickr30k has spaces in place of the bar after the caption's number.
_LOST_BAR = re.compile(r"^(\d+\.jpg\| \d)   (?=[^|\n]+$)", re.MULTILINE)


def read_table(file: Path) -> Annotations:
    text = _LOST_BAR.sub(r"\1| ", read_text(file, MAX_ANNOTATION_BYTES))
    text = _NUMBERED_NAME.sub(lambda match: match[1] + (match[2] or "\t"), text)
    name = next((name for start, name in _PUBLISHED.items() if file.name.lower().startswith(start)), "")
    # Flickr8k's token file names a photo that was never released.
    annotations = Annotations(file, file.parent, name, may_lack_photos=bool(name))
    for pair in parse_pairs(text):
        place = f"line {pair.line}"
        if pair.error:
            annotations.faults.append(f"{place}: {pair.error}")
        elif captions := _captions_in(pair.sentence):
            annotations.entries += [Entry(pair.path, caption, pair.split, place) for caption in captions]
        else:
            annotations.faults.append(f"{place}: the list of captions is empty")
    return annotations


def _captions_in(cell: str) -> list[str]:
    """A cell may hold a list, as JSON or as pandas writes it."""
    cell = " ".join(cell.split())
    if cell.startswith("[") and cell.endswith("]"):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError):
                if isinstance(items := parse(cell), list) and all(isinstance(item, str) for item in items):
                    return [caption for item in items if (caption := " ".join(item.split()))]
    return [cell]
