"""The JSON API's shapes: the command line's, with what a page needs to show each photo."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from starlette.responses import Response

from seesay.export.json_text import to_json
from seesay.results import Hit, IndexReport
from seesay.web.limits import Limits

State = Literal["loading", "checking", "indexing", "ready", "failed"]


@dataclass(frozen=True)
class Photo:
    """`size` is the upright, full-size width and height. `thumbnail` and `picture` are URLs."""

    path: str
    id: str
    size: tuple[int, int]
    thumbnail: str
    picture: str


@dataclass(frozen=True)
class PhotoHit(Photo, Hit):
    """A hit of a search, with its photo's id, size and URLs."""


@dataclass(frozen=True)
class PhotoPage:
    results: list[Photo]
    more: bool


@dataclass(frozen=True)
class SearchPage:
    query: str
    results: list[PhotoHit]
    more: bool


@dataclass(frozen=True)
class Folder:
    id: str
    name: str
    photos: int


@dataclass(frozen=True)
class Status:
    """`done` of `total` photos are indexed in this run. "checking" is a rescan that has found nothing to do
    so far. `problem` says why the state is "failed"."""

    state: State
    done: int
    total: int
    problem: str | None
    report: IndexReport | None
    folder: str | None
    photos: int
    limits: Limits


@dataclass(frozen=True)
class Problem:
    error: str


def json_answer(result: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(to_json(result), status, headers, "application/json")


def error_answer(status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    return json_answer(Problem(message), status, headers)
