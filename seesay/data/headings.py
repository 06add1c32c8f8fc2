"""What people call the photo, the caption and the split, as a table's columns or a JSON record's keys."""

import re
from collections.abc import Sequence

_PICTURES = ("image", "photo", "img", "picture")

# In order of preference: a table with both `image_id` and `file_name` is read by the second.
PHOTO = (
    *(kind + name for name in ("filename", "filepath", "path", "file") for kind in (*_PICTURES, "")),
    *(kind + name for name in ("name", "") for kind in _PICTURES),
    *("name", *(f"{kind}id" for kind in _PICTURES), "id"),
)
CAPTION = ("caption", "sentence", "text", "query", "description", "raw", "comment", "alttext", "prompt", "title")
SPLIT = ("split", "subset", "partition", "set")


def find_heading(headings: Sequence[str], names: Sequence[str]) -> int | None:
    """The place of the heading that the earliest of `names` fits, in any letter case, spacing and number."""
    plain = [_plain(heading) for heading in headings]
    return next((plain.index(name) for name in names if name in plain), None)


def find_captions(headings: Sequence[str]) -> tuple[int, ...]:
    """The place of the caption, or those of `caption_1`, `caption_2` and so on."""
    unnumbered = [_plain(heading).rstrip("0123456789") for heading in headings]
    best = next((name for name in CAPTION if name in unnumbered), None)
    return tuple(at for at, heading in enumerate(unnumbered) if heading == best)


def _plain(heading: str) -> str:
    return re.sub(r"[\s_-]", "", heading.lower()).removesuffix("s")
