"""What every task gives: its figures, and its worst and best cases."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from seesay.export.cards import Case

_CASES_AT_EACH_END = 24


class Outcome(NamedTuple):
    metrics: dict[str, Any]
    cases: Callable[[], dict[str, list[Case]]]
    """Called only for a report."""


def worst_and_best(merits: Sequence[Any], case: Callable[[int], Case]) -> dict[str, list[Case]]:
    """`merits` sort from worst to best, and `case` makes the case at a place in them."""
    order = sorted(range(len(merits)), key=merits.__getitem__)
    worst = order[: min(_CASES_AT_EACH_END, len(order) // 2)]
    best = order[len(worst) :][::-1][:_CASES_AT_EACH_END]
    return {title: list(map(case, chosen)) for title, chosen in (("Worst", worst), ("Best", best)) if chosen}
