"""Progress bars on standard error. They show when the `seesay` logger shows INFO, as the command line's does."""

import logging
import sys
from collections.abc import Iterable
from typing import Any


def progress_bar(title: str, items: Iterable | None = None, **options: Any) -> Any:
    """Quick jobs show nothing, and a log file gets an update every half minute."""
    from tqdm import tqdm

    pace = {"delay": 1} if sys.stderr.isatty() else {"delay": 30, "mininterval": 30}
    shown = logging.getLogger("seesay").isEnabledFor(logging.INFO)
    return tqdm(items, desc=title, disable=not shown, leave=False, smoothing=0.05, **pace, **options)
