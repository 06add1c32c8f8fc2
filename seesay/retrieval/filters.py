"""Which photos a request is about: those under a folder, and taken between two dates."""

import re
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import NamedTuple

from seesay.errors import UsageError

DateLike = date | str
AFTER_ANY_DIGIT = "~"
"""Added to a period, it sorts after every moment in it."""


class Filter(NamedTuple):
    """`after` and `before` are inclusive periods, written as the start of an ISO date: 2019, 2019-06, 2019-06-30."""

    folder: Path | None = None
    after: str | None = None
    before: str | None = None


EVERYTHING = Filter()


def between(after: DateLike | None, before: DateLike | None) -> Filter:
    first, last = _period(after), _period(before)
    if first and last and first > last + AFTER_ANY_DIGIT:
        raise UsageError(f"no date is both after {first} and before {last}")
    return Filter(None, first, last)


def _period(given: DateLike | None) -> str | None:
    if given is None:
        return None
    text = given.isoformat()[:10] if isinstance(given, date) else str(given).strip()
    if re.fullmatch(r"\d{4}(-\d\d){0,2}", text, re.ASCII):
        with suppress(ValueError):
            date.fromisoformat(f"{text}-01-01"[:10])
            return text
    raise UsageError(f"{text!r} is not a date; write a year, month or day as 2019, 2019-06 or 2019-06-30")
