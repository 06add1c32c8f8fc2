"""The most that a request may ask for."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    k: int = 200
    search_depth: int = 1000
    """`offset` + `k` of a search."""
    text_characters: int = 1000
    list_items: int = 32
    """Repeats of one parameter, such as `id` or `sentence`."""
    upload_bytes: int = 64_000_000


LIMITS = Limits()
