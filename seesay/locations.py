"""Where seesay keeps things, and how it writes them so that a crash leaves no half file."""

import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

PathLike = str | os.PathLike[str]

SHIPPED_MODEL = Path(__file__).parent / "shipped"


def as_path(path: PathLike) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111  (Path's own raises on a name such as "~1.jpg")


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
