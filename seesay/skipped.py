"""A summary of the files that indexing skipped, short however many there are."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from seesay.results import Failure

_NAMED_IN_FULL = 10
_EXAMPLES = 3


def summarise_skipped(failures: Sequence[Failure]) -> Iterator[str]:
    """A line for each file while they are few, and otherwise for each reason. No install hint comes twice."""
    by_reason = defaultdict(list)
    for failure in failures:
        reason = failure.error.removeprefix(f"{failure.path}: ")
        by_reason[re.sub(r"\d+", "", reason)].append((failure, reason))
    for group in by_reason.values():
        reason = group[0][1]
        if len(group) == 1 or (len(failures) <= _NAMED_IN_FULL and "pip install" not in reason):
            yield from (f"skipped {failure.error}" for failure, _ in group)
            continue
        names = ", ".join(failure.path for failure, _ in group[:_EXAMPLES])
        more = f" and {len(group) - _EXAMPLES} more, which seesay index --json names" * (len(group) > _EXAMPLES)
        varies = "for example, " * any(other != reason for _, other in group)
        yield f"skipped {len(group)} files ({names}{more}): {varies}{reason}"
