"""The JSON of the command line and of the web API."""

import json
from dataclasses import is_dataclass
from typing import Any

_LEFT_OUT_WHEN_EMPTY = ("alternatives",)


def to_json(result: Any) -> str:
    """One line for a result, or a list or dict of them. It is ASCII, which can hold file names that are not UTF-8."""
    return json.dumps(_plain(result))


def _plain(value: Any) -> Any:
    if isinstance(value, float):
        return round(value, 6)
    if isinstance(value, str | int):
        return value
    if isinstance(value, list | tuple):
        return [_plain(inner) for inner in value]
    if isinstance(value, dict):
        return {name: _plain(inner) for name, inner in value.items()}
    if is_dataclass(value):  # Not `asdict`, whose deep copies take milliseconds for a page of hits.
        return {name: _plain(inner) for name, inner in vars(value).items() if name not in _LEFT_OUT_WHEN_EMPTY or inner}
    return value
