"""What the server does in the background once it answers: load the model, and keep its folder indexed."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from seesay.api import Seesay
from seesay.errors import SeesayError
from seesay.export.text import readable
from seesay.results import Failure, IndexReport
from seesay.skipped import summarise_skipped
from seesay.web.answers import State

log = logging.getLogger(__name__)

_FAILURES_NAMED = 20


class Preparation:
    def __init__(self, app: Seesay, folder: Path | None) -> None:
        self.state: State = "loading"
        self.progress = (0, 0)
        self.problem: str | None = None
        self.report: IndexReport | None = None
        self._app, self._folder = app, folder
        self._skipped: set[Failure] = set()
        self._stop, self._rescan_wanted = threading.Event(), threading.Event()
        # A daemon, so that a second Ctrl-C need not wait for the model's download.
        self._thread = threading.Thread(target=self._run, name="preparation", daemon=True)
        self._thread.start()

    def rescan(self) -> None:
        """Index the folder again, unless that is under way."""
        if self._folder and self.state in ("ready", "failed"):
            self.problem, self.state = None, "checking"
            self._rescan_wanted.set()

    def close(self) -> None:
        self._stop.set()
        self._rescan_wanted.set()
        self._thread.join(2)
        if self._thread.is_alive():
            log.warning("Finishing the work in hand. Press Ctrl-C again to stop at once.")
            self._thread.join()

    def _run(self) -> None:
        self._attempt(self._warm_search, self._index, self._warm_captions)
        while not self._stop.is_set():
            self._rescan_wanted.wait()
            self._rescan_wanted.clear()
            self._attempt(self._index)

    def _attempt(self, *steps: Callable[[], None]) -> None:
        try:
            for step in steps:
                if not self._stop.is_set():
                    step()
        except Exception as error:  # The page must not wait for ever, whatever went wrong.
            log.error("seesay: %s", error, exc_info=not isinstance(error, SeesayError | OSError))
            self.problem, self.state = str(error), "failed"

    def _warm_search(self) -> None:
        try:
            self._app.search("a photo", self._folder, k=1, update=False)
        except SeesayError:
            if not self._folder:  # Indexing is the cure for an index that another encoder made.
                raise
        if self._folder:
            self.state = "indexing"

    def _index(self) -> None:
        if self._folder:
            report = self._app.index(self._folder, self._note_progress, self._stop)
            for line in summarise_skipped([failure for failure in report.failures if failure not in self._skipped]):
                log.warning("seesay: %s", readable(line))
            self._skipped = set(report.failures)
            del report.failures[_FAILURES_NAMED:]
            self.report = report
        self.state = "ready"

    def _warm_captions(self) -> None:
        for path in self._app.photos(self._folder, limit=1):
            with suppress(SeesayError):  # Search works without captions, and a request for one is told why.
                self._app.caption(path)

    def _note_progress(self, done: int, total: int) -> None:
        self.progress = (done, total)
        if total - done > len(self._skipped):  # Every run tries the skipped files again.
            self.state = "indexing"
