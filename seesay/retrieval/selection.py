"""The photos that pass a filter, kept current at the cost of what has changed and not of the whole library."""

import numpy as np

from seesay.retrieval.filters import Filter
from seesay.retrieval.store import Store


class Selection:
    def __init__(self, store: Store, detector: str, wanted: Filter) -> None:
        self._store, self._detector, self._wanted = store, detector, wanted
        self._change: int | None = None
        self._allowed = np.zeros(0, bool)

    def allowed(self) -> np.ndarray:
        """Whether each region id that the index has ever given passes. Call it inside `store.reading()`."""
        store = self._store
        if (change := store.last_change()) != self._change:
            allowed = np.zeros(store.last_region_id() + 1, bool)
            if self._change is not None and (since := store.changes_since(self._change, self._detector, self._wanted)):
                touched, passing = since
                allowed[: len(self._allowed)] = self._allowed
                allowed[touched] = False
            else:
                passing = store.region_ids(self._detector, self._wanted)
            allowed[passing] = True
            self._allowed, self._change = allowed, change
        return self._allowed
