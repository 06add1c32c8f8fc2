"""One photo as HTML: its picture, its boxes, and the words that go with them."""

import base64
import html
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from seesay.data.photos import small_jpeg
from seesay.draw.pictures import PALETTE
from seesay.errors import PhotoError
from seesay.export.text import readable
from seesay.locations import as_path
from seesay.results import Alignment, Caption, Hit, MatchResult, Pictured, PixelBox, Snippet

_SMALL, _LARGE = (360, 1000), (800, 1600)
_NARROWEST, _WIDEST = 0.7, 2.4


class Mark(NamedTuple):
    """A labelled box and the model's, if it has one, as fractions. Marks with the same text share a colour."""

    text: str
    labelled: Sequence[float]
    found: Sequence[float] | None


class Case(NamedTuple):
    """How a model did on one photo or sentence."""

    path: Path
    verdict: str
    sentence: str = ""
    notes: Sequence[str] = ()
    marks: Sequence[Mark] = ()


@dataclass(frozen=True)
class Review(Pictured):
    """An evaluation's figures, and its cases under their headings."""

    title: str
    metrics: Mapping[str, Any]
    settings: Mapping[str, Any]
    cases: Mapping[str, Sequence[Case]]


class _Box(NamedTuple):
    hue: int
    texts: list[str]


_Boxes = dict[PixelBox, _Box]


def escaped(text: str) -> str:
    return html.escape(readable(text))


def hit_card(hit: Hit, starts: Sequence[int]) -> str:
    """`starts` are where the snippets of all hits begin, so that the same words keep their colour from hit to hit."""
    boxes: _Boxes = {}
    phrases = _phrases(hit.snippets, starts, boxes)
    badges = _score(hit.score) + '<span class="badge">weak</span>' * hit.weak
    return _card(hit.path, PurePath(hit.path).name, boxes, phrases, badges, "weak" * hit.weak)


def card(result: Alignment | Caption | MatchResult, is_large: bool) -> str:
    boxes: _Boxes = {}
    description, badges = PurePath(result.path).name, ""
    match result:
        case Alignment():
            description, badges = result.sentence, _score(result.score)
            words = _phrases(result.snippets, [snippet.start for snippet in result.snippets], boxes)
        case Caption():
            description = result.caption
            words = f'<p class="caption" dir="auto">{escaped(result.caption)}</p>'
            words += _list("alternatives", [f"<li>{escaped(text)}</li>" for text in result.alternatives])
            regions = [(_link(boxes, each.box, each.caption), escaped(each.caption)) for each in result.regions]
            words += _list("regions", [f'<li class="hue{hue}">{text}</li>' for hue, text in regions])
        case MatchResult():
            rows = [
                f'<li>{_score(hit.score)}<span dir="auto">{escaped(hit.sentence)}</span></li>' for hit in result.results
            ]
            words = _list("sentences", rows)
    return _card(result.path, description, boxes, words, badges, "large" * is_large)


def case_card(case: Case) -> str:
    hues = {text: at % len(PALETTE) for at, text in enumerate(dict.fromkeys(mark.text for mark in case.marks))}
    outlines = "".join(
        _outline(box, _Box(hues[mark.text], [mark.text]), 1, 1, style)
        for mark in case.marks
        for box, style in ((mark.labelled, " labelled"), (mark.found, ""))
        if box
    )
    words = f'<p class="caption" dir="auto">{escaped(case.sentence)}</p>' * bool(case.sentence)
    words += _list("notes", [f'<li dir="auto">{escaped(note)}</li>' for note in case.notes])
    words += _list("regions", [f'<li class="hue{hue}">{escaped(text)}</li>' for text, hue in hues.items()])
    verdict = f'<span class="score">{escaped(case.verdict)}</span>'
    return _card(str(case.path), case.sentence or case.path.name, {}, words, verdict, "case", outlines)


def _link(boxes: _Boxes, box: PixelBox, text: str, wanted_hue: int = 0) -> int:
    """Words with the same box share its hue: the first free one from `wanted_hue`."""
    taken = {each.hue for each in boxes.values()}
    hues = [(wanted_hue + step) % len(PALETTE) for step in range(len(PALETTE))]
    x1, y1, x2, y2 = box
    linked = boxes.setdefault((x1, y1, x2, y2), _Box(min(hues, key=taken.__contains__), []))
    linked.texts.append(text)
    return linked.hue


def _phrases(snippets: Sequence[Snippet], starts: Sequence[int], boxes: _Boxes) -> str:
    phrases = []
    for snippet in snippets:
        text = snippet.text or "like the example"
        hue = _link(boxes, snippet.box, text, starts.index(snippet.start))
        phrases.append(f'<span class="phrase hue{hue}">{escaped(text)}</span>')
    return f'<p class="aligned" dir="auto">{" ".join(phrases)}</p>'


def _list(kind: str, items: Sequence[str]) -> str:
    return f'<ul class="{kind}">{"".join(items)}</ul>' if items else ""


def _score(score: float) -> str:
    return f'<span class="score" title="Score">{score:.3f}</span>'


def _card(path: str, description: str, boxes: _Boxes, words: str, badges: str, style: str, outlines: str = "") -> str:
    try:
        source, (width, height) = _embedded(path, *(_LARGE if style == "large" else _SMALL))
        ratio = width / height
        largest_first = sorted(boxes, key=lambda box: (box[0] - box[2]) * (box[3] - box[1]))
        outlines += "".join(_outline(box, boxes[box], width, height) for box in largest_first)
        picture = f'<div class="frame"><img src="{source}" alt="{escaped(description)}">{outlines}</div>'
    except PhotoError as error:  # The index may know a photo that is gone.
        ratio, picture = 1.5, f'<p class="unread" title="{escaped(str(error))}">Cannot read this photo</p>'
    name = f'<span class="name" title="{escaped(path)}">{escaped(PurePath(path).name)}</span>'
    return (
        f'<div class="card {style}" style="--ratio:{ratio:.5g};--shape:{min(max(ratio, _NARROWEST), _WIDEST):.5g}">'
        f'<div class="cell">{picture}</div><div class="words"><p class="about">{badges}{name}</p>{words}</div></div>\n'
    )


def _embedded(path: str, short_side: int, long_side: int) -> tuple[str, tuple[int, int]]:
    """A data URL with none of the file's metadata, and the photo's full size."""
    jpeg, size = small_jpeg(as_path(path), short_side, long_side, quality=78)
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}", size


def _outline(box: Sequence[float], linked: _Box, width: int, height: int, style: str = "") -> str:
    x1, y1, x2, y2 = box
    place = f"left:{x1 / width:.2%};top:{y1 / height:.2%};width:{(x2 - x1) / width:.2%};height:{(y2 - y1) / height:.2%}"
    style += " whole" * (box == (0, 0, width, height))
    return f'<div class="box hue{linked.hue}{style}" style="{place}" title="{escaped(" … ".join(linked.texts))}"></div>'
