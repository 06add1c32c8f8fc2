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
    SidecarReport,
    Snippet,
)

if TYPE_CHECKING:
    from seesay.api import Seesay
    from seesay.evaluation import evaluate
    from seesay.export.files import save_results
    from seesay.export.sidecars import write_sidecars
    from seesay.training.run import train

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
    "SidecarReport",
    "Snippet",
    "UsageError",
    "evaluate",
    "save_results",
    "train",
    "write_sidecars",
]

_IMPORTED_ON_USE = {
    "Seesay": "seesay.api",
    "evaluate": "seesay.evaluation",
    "save_results": "seesay.export.files",
    "train": "seesay.training.run",
    "write_sidecars": "seesay.export.sidecars",
}


def __getattr__(name: str) -> Any:
    if name not in _IMPORTED_ON_USE:
        raise AttributeError(f"module 'seesay' has no attribute {name!r}")
    return getattr(import_module(_IMPORTED_ON_USE[name]), name)
