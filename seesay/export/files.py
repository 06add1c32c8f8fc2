"""Write many results to one file, without ever replacing a user's own."""

import os
import stat
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from seesay.errors import SeesayError, UsageError
from seesay.export import coco, report, table
from seesay.locations import PathLike, as_path, replacing
from seesay.results import Caption, Failure, Pictured

_SIGNATURES = {".csv": table.SIGNATURE, ".json": coco.SIGNATURE, ".html": report.SIGNATURE}
_SIGNATURE_BYTES = 65536


def save_results(
    results: Pictured | Iterable[Pictured | Failure], file: PathLike, annotations: PathLike | None = None
) -> list[Failure]:
    """Write a `.html` report or, of captions, a `.csv` table or COCO's `.json`, with the ids in `annotations`.

    Returns the photos that have no result in the file. Only a file that seesay wrote may be replaced.
    """
    with ResultFile(as_path(file), None if annotations is None else as_path(annotations)) as out:
        for result in [results] if isinstance(results, Pictured) else results:
            out.add(result)
    if not out.is_written:
        raise SeesayError(f"{file}: there is nothing to write" + "".join(f"; {f.error}" for f in out.failures[:1]))
    return out.failures


class ResultFile:
    """Checks at once that the file can be written, and writes it whole when the block ends.

    A block that is cut short writes the results so far, unless they would take the place of an earlier run's.
    """

    def __init__(self, path: Path, annotations: Path | None = None) -> None:
        self.path, self._suffix = path, path.suffix.lower()
        if self._suffix not in _SIGNATURES:
            raise UsageError(f"{path}: the name must end in .csv, .json or .html")
        if annotations and self._suffix != ".json":
            raise UsageError("annotations give the ids of a .json file only")
        self._known_ids = coco.read_image_ids(annotations) if annotations else None
        self._results: list[Pictured | Failure] = []
        self.without_id: list[Failure] = []
        self.is_written = False
        with self._explaining_errors():
            self._target = Path(os.path.realpath(path))
            self._holds_earlier_results()
            self._target.parent.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self._target.parent).close()

    @property
    def failures(self) -> list[Failure]:
        return [result for result in self._results if isinstance(result, Failure)] + self.without_id

    def add(self, result: Pictured | Failure) -> None:
        if not isinstance(result, Failure | (Pictured if self._suffix == ".html" else Caption)):
            raise UsageError(f"{self.path}: a {self._suffix} file cannot hold a {type(result).__name__}")
        self._results.append(result)

    def __enter__(self) -> "ResultFile":
        return self

    def __exit__(self, cut_short: type[BaseException] | None, *_: object) -> None:
        if all(isinstance(result, Failure) for result in self._results):
            return
        with self._explaining_errors():
            if self._holds_earlier_results() and cut_short:
                return
            if content := self._content():
                with replacing(self._target) as scratch:
                    scratch.write_bytes(content)
                self.is_written = True

    def _content(self) -> bytes | None:
        if self._suffix == ".html":
            return report.page(self._results).encode()
        captions = [result for result in self._results if isinstance(result, Caption)]
        if self._suffix == ".csv":
            return table.csv_bytes(captions)
        entries, self.without_id = coco.with_ids(captions, self._known_ids)
        return coco.coco_bytes(entries) if entries else None  # pycocotools cannot load an empty list.

    def _holds_earlier_results(self) -> bool:
        """False if there is no file or an empty one. Any other that is not ours is refused."""
        try:
            is_plain_file = stat.S_ISREG(self._target.stat().st_mode)
        except FileNotFoundError:
            return False
        if is_plain_file:
            with self._target.open("r+b") as stream:  # For writing, so that a read-only file is refused.
                start = stream.read(_SIGNATURE_BYTES)
            if not start or _SIGNATURES[self._suffix].match(start):
                return bool(start)
        raise SeesayError(f"{self.path}: already exists and was not written by seesay; choose another name")

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", None) or str(error)
            raise SeesayError(f"{self.path}: cannot be written: {reason.lower()}") from error
