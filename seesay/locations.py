"""Where seesay keeps things, and how it writes them so that a crash leaves no half file."""

import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from seesay.errors import UsageError
from seesay.urls import FarPath, is_url, objection_to

PathLike = str | os.PathLike[str]

SHIPPED_MODEL = Path(__file__).parent / "shipped"


def as_path(path: PathLike) -> Path:
    if isinstance(path, FarPath):
        return path
    if is_url(text := os.fspath(path).removeprefix("file://")):
        if objection := objection_to(text):
            raise UsageError(objection)
        return FarPath.named(text.rstrip("/"))
    return Path(os.path.expanduser(text))  # noqa: PTH111  (Path's own raises on a name such as "~1.jpg")


def resolved(path: Path) -> Path:
    """With its links followed, but not a shard's own: a hub's cache links x.tar to a file that has no extension."""
    if is_url(path):
        return path
    shards = (each for each in (*reversed(path.parents), path) if each.suffix.lower() == ".tar")
    if shard := next((each for each in shards if not os.path.isdir(each)), None):  # noqa: PTH112
        return resolved(shard.parent) / path.relative_to(shard.parent)
    return Path(os.path.realpath(path))  # Path's own raises on a loop of links.


def as_paths(paths: PathLike | Iterable[PathLike]) -> list[Path]:
    return [as_path(paths)] if isinstance(paths, str | os.PathLike) else [as_path(path) for path in paths]


def cache_folder() -> Path:
    """Exported graphs and training features. Everything in it rebuilds itself."""
    return as_path(os.environ.get("SEESAY_CACHE") or _user_folders().user_cache_path)


def default_index_folder() -> Path:
    return as_path(os.environ.get("SEESAY_INDEX") or _user_folders().user_data_path / "index")


def _user_folders() -> Any:
    from platformdirs import PlatformDirs  # Here, because the GPU tests run without it.

    return PlatformDirs("seesay", appauthor=False)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
