"""Where seesay keeps things, and how it writes them so that a crash leaves no half file."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

SHIPPED_MODEL = Path(__file__).parent / "shipped"


def cache_folder() -> Path:
    """Exported graphs and training features. Everything in it rebuilds itself."""
    return Path(os.environ.get("SEESAY_CACHE") or platformdirs.user_cache_dir("seesay"))


def default_index_folder() -> Path:
    return Path(os.environ.get("SEESAY_INDEX") or platformdirs.user_data_path("seesay") / "index")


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
