"""Saying what an index holds, and letting go of what it no longer needs."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from seesay.data.sources import is_present
from seesay.locations import as_path
from seesay.results import DetectorInfo, FolderInfo, IndexInfo
from seesay.retrieval.filters import Filter
from seesay.retrieval.schema import INDEX_FORMAT
from seesay.retrieval.store import Store

_ROWS_A_COMMIT = 1024
_SCRATCH_FILES = "." + "[0-9a-f]" * 32 + ".*"


def describe(store: Store, own_detector: str, own_encoder: str) -> IndexInfo:
    with store.reading():
        roots = set(map(as_path, store.folders("roots")))
        outermost = sorted(root for root in roots if roots.isdisjoint(root.parents))
        folders = [FolderInfo(str(root), store.count(Filter(root)), is_present(root)) for root in outermost]
        detectors = [
            DetectorInfo(name, encoder, len(store.region_ids(name)), name == own_detector, encoder == own_encoder)
            for name, encoder in store.detectors().items()
        ]
        return IndexInfo(
            str(store.folder.absolute()),
            INDEX_FORMAT,
            store.count(),
            [folder for folder in folders if folder.photos],
            sum(map(_size, [*store.folder.glob(f"{store.file.name}*"), *store.folder.glob("shortlist-*")])),
            detectors,
            *store.date_range(),
        )


def forget_folder(store: Store, folder: Path) -> int:
    """Remove the photos under `folder` and every trace of their vectors. Returns how many there were."""

    def remove_some() -> int:
        if removed := len(store.remove_photos(store.paths_under(folder, _ROWS_A_COMMIT), spare_days=0)):
            store.abandon_shortlists()
        return removed

    forgotten = _in_small_commits(store, remove_some)
    with store.writing():
        roots, mounts = (
            [path for path in paths if Path(path).is_relative_to(folder)]
            for paths in (store.folders("roots"), store.folders("mounts"))
        )
        store.remove_folders("roots", roots)
        store.remove_folders("mounts", mounts)
        if store.expire_spares_under(folder) or roots:
            store.abandon_shortlists()
    _clear_out(store, freed=0)
    return forgotten


def tidy(store: Store, detector: str, encoder: str) -> None:
    """Retire the detectors on this encoder that `detector` has replaced in full, and drop expired spare vectors."""
    with store.reading():
        others = [name for name, its in store.detectors().items() if its == encoder and name != detector]
        replaced = [name for name in others if store.covers(detector, name)]
    removers = (partial(store.remove_replaced_regions, name, detector, _ROWS_A_COMMIT) for name in replaced)
    _clear_out(store, sum(_in_small_commits(store, remove_some) for remove_some in removers))


def remove_stale_files(store: Store) -> None:
    """Abandoned shortlists, and the scratch files of killed runs. A live run that loses one only loses a cache."""
    with store.reading():
        current = tuple(map(store.shortlist_name, store.detectors()))
    for file in [*store.folder.glob("shortlist-*"), *store.folder.glob(_SCRATCH_FILES)]:
        if not file.name.startswith(current):
            with suppress(OSError):
                file.unlink()


def _clear_out(store: Store, freed: int) -> None:
    if freed + _in_small_commits(store, partial(store.remove_expired_spares, _ROWS_A_COMMIT)):
        with store.writing():
            store.remove_unused_detectors()
        store.give_back_space()
    remove_stale_files(store)


def _in_small_commits(store: Store, remove_some: Callable[[], int]) -> int:
    """One large transaction would need as much free disk as it frees."""
    total = 0
    while True:
        with store.writing():
            removed = remove_some()
        if not removed:
            return total
        total += removed


def _size(file: Path) -> int:
    with suppress(FileNotFoundError):
        return file.stat().st_size
    return 0
