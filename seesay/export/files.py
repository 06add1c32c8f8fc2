"""Write many results to one file, without ever replacing a user's own."""

from collections.abc import Iterable
from pathlib import Path

from seesay.errors import SeesayError, UsageError
from seesay.export import coco, parquet, report, table
from seesay.export.target import Target, starts_with
from seesay.locations import PathLike, as_path
from seesay.results import Caption, Failure, Pictured

_IS_OURS = {
    ".csv": starts_with(table.SIGNATURE),
    ".json": starts_with(coco.SIGNATURE),
    ".html": starts_with(report.SIGNATURE),
    ".parquet": parquet.is_ours,
}


def save_results(
    results: Pictured | Iterable[Pictured | Failure], file: PathLike, annotations: PathLike | None = None
) -> list[Failure]:
    """Write a `.html` report or, of captions, a `.csv` or `.parquet` table or COCO's `.json`, with the ids in
    `annotations`.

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
        if self._suffix not in _IS_OURS:
            raise UsageError(f"{path}: the name must end in .csv, .parquet, .json or .html")
        if annotations and self._suffix != ".json":
            raise UsageError("annotations give the ids of a .json file only")
        if self._suffix == ".parquet":
            parquet.require_pyarrow()
        self._known_ids = coco.read_image_ids(annotations) if annotations else None
        self._results: list[Pictured | Failure] = []
        self.without_id: list[Failure] = []
        self.is_written = False
        self._target = Target(path, _IS_OURS[self._suffix])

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
        with self._target.explaining_errors():
            if self._target.holds_earlier_results() and cut_short:
                return
            if content := self._content():
                with self._target.replacing() as scratch:
                    scratch.write_bytes(content)
                self.is_written = True

    def _content(self) -> bytes | None:
        if self._suffix == ".html":
            return report.page(self._results).encode()
        captions = [result for result in self._results if isinstance(result, Caption)]
        if self._suffix == ".csv":
            return table.csv_bytes(captions)
        if self._suffix == ".parquet":
            return parquet.caption_bytes(captions)
        entries, self.without_id = coco.with_ids(captions, self._known_ids)
        return coco.coco_bytes(entries) if entries else None  # pycocotools cannot load an empty list.
