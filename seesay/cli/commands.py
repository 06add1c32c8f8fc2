"""Each command: read its inputs, call the API, show the results."""

from argparse import Namespace
from collections.abc import Callable, Iterable
from pathlib import Path

import seesay
from seesay.api import Seesay, check_request
from seesay.cli import pictures
from seesay.cli.output import Output, Result
from seesay.data.lines import Pair, read_lines, read_pairs
from seesay.errors import PhotoError, SeesayError, UsageError
from seesay.results import Alignment, Caption, Failure, IndexReport

_SKIPPED_NAMED_BY_SEARCH = 5


def _open(arguments: Namespace) -> Seesay:
    return Seesay(arguments.model, arguments.index, arguments.device)


def _index(arguments: Namespace, output: Output) -> None:
    with _open(arguments) as app:
        report = app.index(arguments.folder)
    _name_skipped(report, output, report.skipped)
    output.show(report)


def _search(arguments: Namespace, output: Output) -> None:
    many = arguments.queries is not None
    if (many and arguments.folder is not None) or (not many and arguments.query is None):
        raise UsageError("give either a QUERY or --queries FILE")
    queries = _lines_of(arguments.queries) if many else [arguments.query]
    folder = arguments.query if many else arguments.folder
    check_request(queries, "query", arguments.k)
    drawn = pictures.PictureFolder(arguments.draw)
    with _open(arguments) as app:
        if folder is not None:
            _name_skipped(app.index(folder), output, _SKIPPED_NAMED_BY_SEARCH)
        results = app.search_many(queries, folder, arguments.k, arguments.score, update=False)
        for number, result in enumerate(results, 1):
            output.show(result, many)
            if not result.results and number == 1:
                output.warn(f"there are no photos in {folder or 'the index'}")
            for rank, hit in enumerate(result.results if arguments.draw else [], 1):
                file = drawn.file_for(hit.path, f"query{number}-" * many + f"{rank:02}-")
                try:
                    pictures.save_snippets(hit.path, result.query, hit.snippets, file)
                except PhotoError as error:  # The index may know a photo that is gone.
                    output.warn(f"cannot draw {error}")


def _match(arguments: Namespace, output: Output) -> None:
    sentences = _lines_of(arguments.sentences)
    many = len(arguments.paths) > 1 or Path(arguments.paths[0]).is_dir()
    with _open(arguments) as app:
        results = app.match_many(arguments.paths, sentences, arguments.k, arguments.score)
        _show_all(results, arguments.paths, lambda result: output.show(result, many))


def _align(arguments: Namespace, output: Output) -> None:
    many = arguments.pairs is not None
    if (many and arguments.photo is not None) or (not many and arguments.sentence is None):
        raise UsageError("give either a PHOTO and a SENTENCE, or --pairs FILE")
    if not many:
        check_request([arguments.sentence], "sentence")
    pairs = read_pairs(arguments.pairs) if many else [Pair(1, arguments.photo, arguments.sentence, None)]
    if not pairs:
        raise SeesayError(f"{arguments.pairs}: the file is empty")
    drawn = pictures.PictureFolder(arguments.draw)
    with _open(arguments) as app:
        results = app.align_many((_located(p.path, arguments.pairs), p.sentence) for p in pairs if not p.error)
        for pair in pairs:
            result = (
                Failure(pair.path, f"{arguments.pairs}, line {pair.line}: {pair.error}")
                if pair.error
                else next(results)
            )
            output.show(result, many)
            if arguments.draw and isinstance(result, Alignment):
                file = drawn.file_for(result.path) if many else arguments.draw
                pictures.save_snippets(result.path, result.sentence, result.snippets, file)


def _caption(arguments: Namespace, output: Output) -> None:
    drawn = pictures.PictureFolder(arguments.draw)

    def show(result: Result | Failure) -> None:
        output.show(result)
        if arguments.draw and isinstance(result, Caption):
            pictures.save_caption(result, drawn.file_for(result.path))

    with _open(arguments) as app:
        _show_all(app.caption_many(arguments.paths, arguments.regions, arguments.box), arguments.paths, show)


def _train(arguments: Namespace, output: Output) -> None:
    trained = seesay.train(
        arguments.recipe,
        arguments.data,
        arguments.out,
        arguments.corpus,
        dict(arguments.set),
        arguments.model,
        arguments.device,
    )
    output.show({"model": arguments.out, "dev": {name: record.get("dev", {}) for name, record in trained.items()}})


def _eval(arguments: Namespace, output: Output) -> None:
    output.show(seesay.evaluate(arguments.task, arguments.data, arguments.split, arguments.model, arguments.device))


def _show_all(results: Iterable[Result | Failure], paths: list[str], show: Callable[[Result | Failure], None]) -> None:
    result = None
    for result in results:
        show(result)
    if result is None:
        raise SeesayError(f"there are no photos in {', '.join(paths)}")


def _lines_of(file: Path) -> list[str]:
    if not (lines := read_lines(file)):
        raise SeesayError(f"{file}: the file is empty")
    return [text for _, text in lines]


def _located(path: str, listed_in: Path | None) -> str:
    """A relative path starts from the working folder or, failing that, from the file that lists it."""
    if listed_in and not Path(path).exists() and (listed_in.parent / path).exists():
        return str(listed_in.parent / path)
    return path


def _name_skipped(report: IndexReport, output: Output, most: int) -> None:
    for failure in report.failures[:most]:
        output.warn(f"skipped {failure.error}")
    if report.skipped > most:
        output.warn(f"skipped {report.skipped - most} more; seesay index names them all")


COMMANDS: dict[str, Callable[[Namespace, Output], None]] = {
    "index": _index,
    "search": _search,
    "match": _match,
    "align": _align,
    "caption": _caption,
    "train": _train,
    "eval": _eval,
}
