"""Other libraries' failures, as one line."""

from collections.abc import Iterator
from contextlib import contextmanager

from seesay.errors import SeesayError


@contextmanager
def explained(what_failed: str) -> Iterator[None]:
    """For code that builds a network from a user's files: it reports a mistake with any type of exception."""
    try:
        yield
    except SeesayError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        raise SeesayError(f"{what_failed}: {'it lacks ' * isinstance(error, KeyError)}{cause}") from error
