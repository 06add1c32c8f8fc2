"""Results as self-contained HTML: a page of its own, or a fragment for a notebook."""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from importlib.resources import files
from itertools import groupby
from typing import Any

from seesay.draw.pictures import PALETTE
from seesay.export.cards import Review, card, case_card, escaped, hit_card
from seesay.results import Alignment, Caption, Failure, MatchResult, Pictured, SearchResult

log = logging.getLogger(__name__)

MAX_PAGE_BYTES = 25_000_000
MAX_FRAGMENT_BYTES = 2_000_000

_START = '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n<meta name="generator" content="seesay">\n'
SIGNATURE = re.compile(re.escape(_START.encode()))

_HEAD = """<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
:root { color-scheme: light dark; background: light-dark(#fafaf8, #131519); color: light-dark(#1a1c21, #eceef2); }
body { margin: 0; }
</style>
"""
_TITLES: dict[type, str] = {Alignment: "Alignments", Caption: "Captions", MatchResult: "Matching sentences"}
_ROOM_FOR_THE_REST = 20_000
_TITLE_CHARACTERS = 80


def page(results: Sequence[Pictured | Failure]) -> str:
    body, left_out = _sections(results, MAX_PAGE_BYTES)
    if left_out:
        log.warning("The report leaves out its last %d entries, to stay under %g MB.", left_out, MAX_PAGE_BYTES / 1e6)
    title = next(_title(result) for result in results if not isinstance(result, Failure))
    logo = files("seesay").joinpath("web/static/logo.svg").read_text("utf-8").strip()
    return (
        f"{_START}{_HEAD}<title>{escaped(title[:_TITLE_CHARACTERS])} · seesay</title>\n{_style()}"
        f'<div class="seesay page"><h1>{logo}seesay</h1>\n<main>{body}</main></div>\n</html>\n'
    )


def fragment(result: Pictured) -> str:
    """The classes keep a notebook from reading text between dollar signs as mathematics."""
    body, _ = _sections([result], MAX_FRAGMENT_BYTES)
    return f'{_style()}<div class="seesay tex2jax_ignore mathjax_ignore">{body}</div>'


def _style() -> str:
    """Pointing at a phrase lights its box, and the reverse, with no script."""
    hues = "".join(
        f".seesay .hue{n} {{ --colour: {colour}; }}\n"
        f".seesay .card:has(.hue{n}:not(.whole):hover) "
        f":is(.box, .phrase, .regions li):not(.hue{n}) {{ opacity: .3; }}\n"
        for n, colour in enumerate(PALETTE)
    )
    return f"<style>\n{files(__package__).joinpath('report.css').read_text('utf-8')}{hues}</style>\n"


def _sections(results: Sequence[Pictured | Failure], max_bytes: int) -> tuple[str, int]:
    """The HTML, and how many entries did not fit. Those are never decoded."""
    parts = [_summary(result) for result in results if isinstance(result, Review)]
    room = max_bytes - _ROOM_FOR_THE_REST - len("".join(parts).encode())
    groups = list(_groups(results))
    left_out = sum(count for _, count, _ in groups)
    has_headings = len(results) > 1 or isinstance(results[0], SearchResult | Review)
    for title, count, entries in groups:
        heading = _heading(title, f"{count:,} photo{'s' * (count != 1)}") * has_headings
        opening, closing = f'<section>{heading}<div class="grid">\n', "</div></section>\n"
        if (room := room - len((opening + closing).encode())) < 0:
            break
        parts.append(opening)
        for entry in entries:
            if (room := room - len(entry.encode())) < 0:
                break
            parts.append(entry)
            left_out -= 1
        parts.append(closing)
    if room < 0:
        parts.append(f'<p class="banner">{left_out:,} more not shown, to keep this under {max_bytes / 1e6:g} MB.</p>')
    return "".join(parts), left_out


def _groups(results: Sequence[Pictured | Failure]) -> Iterator[tuple[str, int, Iterator[str]]]:
    """Each section's title, its number of entries, and their HTML, which is made only when asked for."""
    for _, same_kind in groupby((result for result in results if not isinstance(result, Failure)), type):
        group = list(same_kind)
        for search in (result for result in group if isinstance(result, SearchResult)):
            yield _title(search), len(search.results), _hit_cards(search)
        for review in (result for result in group if isinstance(result, Review)):
            yield from ((title, len(cases), map(case_card, cases)) for title, cases in review.cases.items())
        if photos := [result for result in group if isinstance(result, Alignment | Caption | MatchResult)]:
            yield _title(photos[0]), len(photos), (card(result, len(results) == 1) for result in photos)
    if failures := [result for result in results if isinstance(result, Failure)]:
        yield "Skipped", len(failures), (f'<p class="banner">{escaped(failure.error)}</p>\n' for failure in failures)


def _heading(title: str, aside: str) -> str:
    return f'<header><h2 dir="auto">{escaped(title)}</h2><span class="count">{escaped(aside)}</span></header>'


def _summary(review: Review) -> str:
    figures = "".join(
        f'<dl class="figures">{f"<dt class=group>{escaped(group)}</dt>" * bool(group)}'
        + "".join(f"<div><dt>{escaped(name)}</dt><dd>{_figure(value)}</dd></div>" for name, value in values.items())
        + "</dl>"
        for group, values in _innermost(review.metrics)
    )
    settings = [
        f"{name}\N{NO-BREAK SPACE}{value}"
        for _, values in _innermost(review.settings)
        for name, value in values.items()
        if value is not None
    ]
    has_marks = any(case.marks for cases in review.cases.values() for case in cases)
    legend = '<p class="count">Dashed boxes are the labelled ones, and solid boxes the model’s.</p>' * has_marks
    heading = _heading(review.title, " · ".join(settings))
    return f'<section>{heading}<div class="summary">{figures}</div>{legend}</section>\n'


def _innermost(values: Mapping[str, Any], path: tuple[str, ...] = ()) -> Iterator[tuple[str, dict[str, Any]]]:
    """The plain values at each level of nested mappings, and the names that lead to them."""
    if plain := {name: value for name, value in values.items() if not isinstance(value, Mapping)}:
        yield ", ".join(path), plain
    for name, value in values.items():
        if isinstance(value, Mapping):
            yield from _innermost(value, (*path, name))


def _figure(value: float) -> str:
    return f"{value:.1f}" if isinstance(value, float) else f"{value:,}"


def _hit_cards(search: SearchResult) -> Iterator[str]:
    starts = sorted({snippet.start for hit in search.results for snippet in hit.snippets})
    return (hit_card(hit, starts) for hit in search.results)


def _title(result: Pictured) -> str:
    if isinstance(result, Review):
        return result.title
    return (result.query or "Search results") if isinstance(result, SearchResult) else _TITLES[type(result)]
