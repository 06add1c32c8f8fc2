"""Which tar files are shards: those that a pattern names, and those that are numbered as a data set's are."""

import os
import re
from collections.abc import Callable, Iterable
from fnmatch import translate
from functools import lru_cache
from itertools import product
from math import prod
from pathlib import Path

from seesay.data.folders import SHARD_EXTENSION
from seesay.errors import UsageError

_MOST_SHARDS = 1_000_000
_BRACES = re.compile(r"\{(\d+\.\.\d+|[^{},]*(?:,[^{},]*)+)\}")
_END_OF_A_SHARD = re.compile(rf"\.tar(?=[/{re.escape(os.sep)}])", re.IGNORECASE)
_EARLY_NUMBER = re.compile(r"(|.*[-_]|.*[A-Za-z]{2}\.?)(0|000|00\d\d+)(-of-\d+)?\.tar", re.IGNORECASE)
_CALLED_SHARDS = ("shard-0.tar", "shard_0.tar", "shard0.tar")
_DATE = re.compile(r"\d{6}|\d{4}[-_.]\d\d|\d\d[-_.]\d\d")


def is_shard_name(path: Path | str) -> bool:
    return str(path).lower().endswith(SHARD_EXTENSION)


def is_pattern(path: Path | str) -> bool:
    return is_shard_name(path) and _has_wildcard(str(path))


def fixed_part(path: Path) -> Path:
    """The deepest folder that holds all that a pattern names. Any other path is its own."""
    return next(above for above in path.parents if not _has_wildcard(str(above))) if is_pattern(path) else path


def expand_braces(pattern: str) -> list[str]:
    """`{008..010}` and `{a,b}`, as in a shell."""
    pieces = _BRACES.split(pattern)
    choices = [_choices(piece) if number % 2 else [piece] for number, piece in enumerate(pieces)]
    _require_few(prod(map(len, choices)))
    return list(dict.fromkeys(map("".join, product(*choices))))


@lru_cache(8)
def matcher(pattern: str) -> Callable[[str], object]:
    """Whether a shard's name fits. A `*` also reaches into subfolders."""
    names = expand_braces(pattern)
    if "*" not in pattern:
        return set(names).__contains__
    return re.compile("|".join(translate(re.sub(r"[\[?]", r"[\g<0>]", name)) for name in names)).match


def possible_shards(photo: str) -> list[str]:
    """Those of the folders above a photo that are named as shards are, outermost first."""
    return [photo[: end.end()] for end in _END_OF_A_SHARD.finditer(photo)]


def is_named_by(pattern: bytes, photo: bytes) -> bool:
    return any(map(matcher(os.fsdecode(pattern)), possible_shards(os.fsdecode(photo))))


def numbered_as_shards(archives: Iterable[str]) -> set[str]:
    """Those in a series that counts from zero, such as 00000.tar or train-000017.tar, or that is called shard.
    A backup's number is a date, or counts from 1 in few digits."""

    def series(path: str) -> tuple[str, str]:
        folder, name = os.path.split(path)
        return folder, re.sub(r"\d+", "0", name)

    def is_early(path: str) -> bool:
        parts = _EARLY_NUMBER.fullmatch(os.path.split(path)[1])
        return bool(parts and not _DATE.search(parts[1])) or series(path)[1] in _CALLED_SHARDS

    paths = list(archives)
    counted = {series(path) for path in paths if is_early(path)}
    return {path for path in paths if series(path) in counted}


def _has_wildcard(text: str) -> bool:
    return "*" in text or bool(_BRACES.search(text))


def _choices(inside: str) -> list[str]:
    if "," in inside:
        return inside.split(",")
    ends = inside.split("..")
    low, high = sorted(map(int, ends))
    _require_few(high - low)
    digits = max(map(len, ends)) if any(re.match(r"0\d", end) for end in ends) else 1
    return [f"{number:0{digits}}" for number in range(low, high + 1)]


def _require_few(shards: int) -> None:
    if shards > _MOST_SHARDS:
        raise UsageError(f"a pattern may name {_MOST_SHARDS:,} shards at most")
