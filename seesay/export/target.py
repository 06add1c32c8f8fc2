"""A file to write, which may replace one that seesay wrote and never a user's own."""

import os
import re
import stat
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import BinaryIO

from seesay.errors import SeesayError, UsageError
from seesay.locations import replacing
from seesay.urls import is_url

_SIGNATURE_BYTES = 65536


def starts_with(signature: re.Pattern[bytes]) -> Callable[[BinaryIO], object]:
    return lambda stream: signature.match(stream.read(_SIGNATURE_BYTES))


class Target:
    """Checks at once that the file can be written."""

    def __init__(self, path: Path, is_ours: Callable[[BinaryIO], object]) -> None:
        if is_url(path):
            raise UsageError(f"{path}: results are written to a local file, not to a URL")
        self._path, self._is_ours = path, is_ours
        with self.explaining_errors():
            self._real = Path(os.path.realpath(path))
            self.holds_earlier_results()
            self._real.parent.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self._real.parent).close()

    def holds_earlier_results(self) -> bool:
        """False if there is no file or an empty one. Any other that is not ours is refused."""
        try:
            status = self._real.stat()
        except FileNotFoundError:
            return False
        if stat.S_ISREG(status.st_mode):
            with self._real.open("r+b") as stream:  # For writing, so that a read-only file is refused.
                if not status.st_size or self._is_ours(stream):
                    return bool(status.st_size)
        raise SeesayError(f"{self._path}: already exists and was not written by seesay; choose another name")

    def replacing(self) -> AbstractContextManager[Path]:
        return replacing(self._real)

    @contextmanager
    def explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", None) or str(error)
            raise SeesayError(f"{self._path}: cannot be written: {reason.lower()}") from error
