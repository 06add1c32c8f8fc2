"""Each command: read its inputs, call the API, show the results."""

import os
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TypeVar

import seesay
from seesay import checks
from seesay.api import Seesay
from seesay.checks import Wording
from seesay.cli import pictures
from seesay.cli.output import Output
from seesay.data.fetching import current_file
from seesay.data.lines import Pair, read_lines, read_pairs
from seesay.data.sources import holds_photos
from seesay.errors import PhotoError, SeesayError, UsageError
from seesay.locations import as_path, resolved
from seesay.results import Alignment, Caption, Failure, Pictured
from seesay.retrieval.filters import between
from seesay.skipped import summarise_skipped

Item = TypeVar("Item")


def _open(arguments: Namespace) -> Seesay:
    return Seesay(arguments.model, arguments.index, arguments.device)


def _exporting(arguments: Namespace, output: Output) -> AbstractContextManager[Callable[[Pictured | Failure], None]]:
    if not any(vars(arguments).get(option) for option in ("html", "csv", "parquet", "coco", "txt", "xmp")):
        return nullcontext(lambda result: None)
    from seesay.cli.exports import exporting

    return exporting(arguments, output)


def _index(arguments: Namespace, output: Output) -> None:
    with _open(arguments) as app:
        report = app.index(arguments.folder, ray=arguments.ray)
    output.warn(*summarise_skipped(report.failures))
    output.show(report)


def _info(arguments: Namespace, output: Output) -> None:
    with _open(arguments) as app:
        output.show(app.info())


def _forget(arguments: Namespace, output: Output) -> None:
    with _open(arguments) as app:
        forgotten = app.forget(arguments.folder)
    if not forgotten:
        output.warn(f"the index has no photos in {arguments.folder}; seesay info lists its folders")
    output.show({"forgotten": forgotten})


def _export(arguments: Namespace, output: Output) -> None:
    with _open(arguments) as app:
        output.show({"exported": app.export(arguments.parquet, arguments.folder, arguments.captions)})


def _queries_and_folder(arguments: Namespace) -> tuple[list[str], str | None]:
    """With --queries, or with --like or --plus and the name of a folder, a lone argument is FOLDER."""
    query, folder = arguments.query, arguments.folder
    if arguments.queries is not None:
        if folder is not None:
            raise UsageError("give either a QUERY or --queries FILE")
        return _lines_of(arguments.queries), query
    needs_no_query = arguments.like is not None or arguments.plus
    if query is None and not needs_no_query:
        raise UsageError("give a QUERY, --like PHOTO or --queries FILE")
    if needs_no_query and query and folder is None and arguments.within is None and holds_photos(as_path(query)):
        return [""], query
    return [query or ""], folder


def _search(arguments: Namespace, output: Output) -> None:
    many = arguments.queries is not None
    queries, folder = _queries_and_folder(arguments)
    terms = {name: getattr(arguments, name) for name in ("like", "box", "plus", "minus")}
    dates = {"after": arguments.after, "before": arguments.before}
    # The API checks these too, but only after FOLDER has been indexed here, which can take hours.
    checks.check_terms(queries, **terms)
    checks.check_ranking(arguments.k, arguments.score)
    between(**dates)
    if folder is not None and arguments.within is not None:
        raise UsageError("give either FOLDER, which is indexed first, or --in FOLDER")
    if arguments.json and (arguments.paths or arguments.nul):
        raise UsageError("give either --json, or --paths or -0")
    if arguments.like is not None and not current_file(like := as_path(arguments.like)):
        from seesay.data.photos import read_photo

        read_photo(like)  # It says what is wrong.
    drawn = pictures.PictureFolder(arguments.draw)
    with _exporting(arguments, output) as export, _open(arguments) as app:
        app.model.check_can_rank(arguments.score)
        if folder is not None:
            output.warn(*summarise_skipped(app.index(folder).failures))
        within = arguments.within if folder is None else resolved(as_path(folder))
        results = app.search_many(queries, within, arguments.k, arguments.score, update=False, **terms, **dates)
        for number, result in enumerate(results, 1):
            export(result)
            if arguments.paths or arguments.nul:
                output.show_paths([hit.path for hit in result.results], arguments.nul)
            else:
                output.show(result, many)
            if not result.results and number == 1:
                which = "indexed " * bool(arguments.within) + "photos" + " of those dates" * any(dates.values())
                output.warn(f"there are no {which} in {folder or arguments.within or 'the index'}")
            for rank, hit in enumerate(result.results if arguments.draw else [], 1):
                file = drawn.file_for(hit.path, f"query{number}-" * many + f"{rank:02}-")
                try:
                    pictures.save_snippets(hit.path, result.query, hit.snippets, file)
                except PhotoError as error:  # The index may know a photo that is gone.
                    output.warn(f"cannot draw {error}")


def _match(arguments: Namespace, output: Output) -> None:
    sentences = _lines_of(arguments.sentences)
    many = len(arguments.paths) > 1 or holds_photos(as_path(arguments.paths[0]))
    with _open(arguments) as app:
        results = app.match_many(arguments.paths, sentences, arguments.k, arguments.score)
        for result in _at_least_one(results, arguments.paths):
            output.show(result, many)


def _align(arguments: Namespace, output: Output) -> None:
    many = arguments.pairs is not None
    if (many and arguments.photo is not None) or (not many and arguments.sentence is None):
        raise UsageError("give either a PHOTO and a SENTENCE, or --pairs FILE")
    if not many:
        checks.check_sentences([arguments.sentence], "sentence")
    pairs = read_pairs(arguments.pairs) if many else [Pair(1, arguments.photo, arguments.sentence, None)]
    if not pairs:
        raise SeesayError(f"{arguments.pairs}: the file is empty")
    drawn = pictures.PictureFolder(arguments.draw)
    with _exporting(arguments, output) as export, _open(arguments) as app:
        located = ((_located(p.path, arguments.pairs), p.sentence) for p in pairs if not p.error)
        results = app.align_many(located, arguments.beta)
        for pair in pairs:
            result = (
                Failure(pair.path, f"{arguments.pairs}, line {pair.line}: {pair.error}")
                if pair.error
                else next(results)
            )
            export(result)
            output.show(result, many)
            if arguments.draw and isinstance(result, Alignment):
                file = drawn.file_for(result.path) if many else arguments.draw
                pictures.save_snippets(result.path, result.sentence, result.snippets, file)


def _caption(arguments: Namespace, output: Output) -> None:
    if arguments.overwrite and not (arguments.txt or arguments.xmp):
        raise UsageError("--overwrite is for the sidecars of --txt and --xmp")
    if arguments.annotations and not arguments.coco:
        raise UsageError("--annotations gives the ids for --coco FILE.json")
    drawn = pictures.PictureFolder(arguments.draw)
    with _exporting(arguments, output) as export, _open(arguments) as app:
        wording = {name: getattr(arguments, name) for name in Wording.__annotations__}
        results = app.caption_many(arguments.paths, arguments.regions, arguments.box, ray=arguments.ray, **wording)
        for result in _at_least_one(results, arguments.paths):
            export(result)
            output.show(result)
            if arguments.draw and isinstance(result, Caption):
                pictures.save_caption(result, drawn.file_for(result.path))


def _serve(arguments: Namespace, output: Output) -> None:
    from seesay.web import serve

    folder = None if arguments.folder is None else as_path(arguments.folder)
    with _open(arguments) as app:
        serve(app, folder, arguments.host, arguments.port, arguments.token)


def _train(arguments: Namespace, output: Output) -> None:
    if arguments.list:
        return _list_recipes(arguments, output)
    if not (arguments.recipe and arguments.out):
        raise UsageError("give a RECIPE and --out DIR; seesay train --list shows the recipes")
    from seesay.training.launch import launched_rank

    if launched_rank():  # Rank 0 prints the result, or the error's JSON, for all.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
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


def _list_recipes(arguments: Namespace, output: Output) -> None:
    from seesay.training.choices import listed
    from seesay.training.conflicts import settings_for
    from seesay.training.recipes import RECIPES, find_recipe

    if not arguments.recipe:
        return output.show({name: recipe.summary for name, recipe in RECIPES.items()})
    recipe = find_recipe(arguments.recipe)
    output.show(listed(settings_for(recipe, dict(arguments.set)), recipe.stages))


def _eval(arguments: Namespace, output: Output) -> None:
    names = ("task", "data", "split", "model", "device", "results", "html", "beam", "meteor")
    output.show(seesay.evaluate(**{name: getattr(arguments, name) for name in names}))


def _at_least_one(results: Iterable[Item], paths: list[str]) -> Iterator[Item]:
    result = None
    for result in results:
        yield result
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


COMMANDS: dict[str, Callable[[Namespace, Output], None]] = {
    "index": _index,
    "info": _info,
    "forget": _forget,
    "export": _export,
    "search": _search,
    "match": _match,
    "align": _align,
    "caption": _caption,
    "serve": _serve,
    "train": _train,
    "eval": _eval,
}
