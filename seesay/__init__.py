"""Search photos by text, see which words match which regions, and caption them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from seesay.errors import PhotoError, SeesayError, UsageError
from seesay.results import (
    Alignment,
    Caption,
    DetectorInfo,
    Failure,
    FolderInfo,
    Hit,
    IndexInfo,
    IndexReport,
    MatchResult,
    RegionCaption,
    SearchResult,
    SentenceHit,
    Snippet,
)

if TYPE_CHECKING:
    from seesay.api import Seesay
    from seesay.evaluation import evaluate
    from seesay.training.recipes import train

__version__ = "0.1.0"
__all__ = [
    "Alignment",
    "Caption",
    "DetectorInfo",
    "Failure",
    "FolderInfo",
    "Hit",
    "IndexInfo",
    "IndexReport",
    "MatchResult",
    "PhotoError",
    "RegionCaption",
    "SearchResult",
    "Seesay",
    "SeesayError",
    "SentenceHit",
    "Snippet",
    "UsageError",
    "evaluate",
    "train",
]

_IMPORTED_ON_USE = {
    "Seesay": "seesay.api",
    "evaluate": "seesay.evaluation",
    "train": "seesay.training.recipes",
}


def __getattr__(name: str) -> Any:
    if name not in _IMPORTED_ON_USE:
        raise AttributeError(f"module 'seesay' has no attribute {name!r}")
    return getattr(import_module(_IMPORTED_ON_USE[name]), name)
