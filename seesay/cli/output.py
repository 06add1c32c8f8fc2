"""Results as lines on standard output, and errors as lines on standard error."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from seesay.export.json_text import to_json
from seesay.export.text import printable, readable
from seesay.results import Alignment, Caption, Failure, IndexInfo, IndexReport, MatchResult, PixelBox, SearchResult

Result = SearchResult | MatchResult | Alignment | Caption | IndexReport | IndexInfo | dict[str, Any]


class Output:
    def __init__(self, as_json: bool) -> None:
        self._as_json = as_json
        self._results = self._failures = 0

    @property
    def only_failures(self) -> bool:
        return self._failures > 0 and self._results == 0

    def show(self, result: Result | Failure, one_of_many: bool = False) -> None:
        """`one_of_many` heads the text with the input that it answers."""
        if isinstance(result, Failure):
            self._failures += 1
            self.error(result.error, path=result.path)
            return
        self._results += 1
        if self._as_json:
            print(to_json(result))
        else:
            for row in _rows(result, one_of_many):
                print(*map(printable, row), sep="\t")

    def show_paths(self, paths: Sequence[str], nul_ended: bool) -> None:
        """NUL-ended paths are the file system's own bytes. In lines, control characters are escaped."""
        for path in paths:
            sys.stdout.buffer.write(os.fsencode(path + "\0" if nul_ended else printable(path) + "\n"))
        sys.stdout.buffer.flush()

    def error(self, message: str, **context: str) -> None:
        self.warn(message)
        if self._as_json:
            print(to_json({**context, "error": message}))

    def warn(self, *messages: str) -> None:
        for message in messages:
            print(f"seesay: {readable(message)}", file=sys.stderr)


def _rows(result: Result, one_of_many: bool) -> Iterator[tuple[str, ...]]:
    match result:
        case SearchResult():
            for hit in result.results:
                yield (*[result.query] * one_of_many, f"{hit.score:.3f}", hit.path, *["weak"] * hit.weak)
        case MatchResult():
            for sentence in result.results:
                yield (*[result.path] * one_of_many, f"{sentence.score:.3f}", sentence.sentence)
        case Alignment():
            for snippet in result.snippets:
                yield (*[result.path] * one_of_many, _box(snippet.box), f"{snippet.score:.2f}", snippet.text)
        case Caption():
            yield result.path, result.caption
            for alternative in result.alternatives:
                yield "", "or", alternative
            for region in result.regions:
                yield "", _box(region.box), region.caption
        case IndexReport():
            yield (", ".join(f"{count} {name}" for name, count in asdict(result).items() if name != "failures"),)
        case IndexInfo():
            yield from _described(result)
        case _:
            yield from _flattened(result)


def _described(info: IndexInfo) -> Iterator[tuple[str, ...]]:
    yield "location", info.location
    yield "format", str(info.format)
    yield "photos", str(info.photos)
    yield "size", f"{info.bytes / 1e6:,.1f} MB"
    if info.earliest and info.latest:
        yield "taken", f"{info.earliest[:10]} to {info.latest[:10]}"
    for folder in info.folders:
        yield ("folder", folder.path, f"{folder.photos} photos", *["missing"] * (not folder.present))
    for part in info.detectors:
        other = "another detector" if part.is_this_encoder else "another encoder"
        whose = "this model's" if part.is_this_detector else other
        yield "detector", f"{part.detector} on encoder {part.encoder}", f"{part.photos} photos", whose


def _flattened(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in values.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, f"{value:.4g}" if isinstance(value, float) else str(value)


def _box(box: PixelBox) -> str:
    return ",".join(map(str, box))
