"""What every task gives: its figures, and its worst and best cases."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from seesay.export.cards import Case

CASES_AT_EACH_END = 24


class Outcome(NamedTuple):
    metrics: dict[str, Any]
    merits: Sequence[Any]
    """One for each case. They sort from worst to best."""
    cases: Callable[[list[int]], list[Case]]
    """These cases as a report shows them. Nothing is spent on that unless there is a report."""

    def worst_and_best(self) -> dict[str, list[Case]]:
        order = sorted(range(len(self.merits)), key=self.merits.__getitem__)
        worst = order[: min(CASES_AT_EACH_END, len(order) // 2)]
        best = order[len(worst) :][::-1][:CASES_AT_EACH_END]
        return {title: self.cases(chosen) for title, chosen in (("Worst", worst), ("Best", best)) if chosen}
