"""Make any name or sentence fit to show."""

import re

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_NOT_A_CHARACTER = re.compile(r"[\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """A name or a sentence must not be able to add a line or a column, or to steer the terminal."""
    return _CONTROL.sub(_escaped, text)


def readable(text: str) -> str:
    """One line that UTF-8 and XML can hold."""
    return encodable(printable(text))


def encodable(text: str) -> str:
    """A byte of a file name that is not UTF-8 shows as `\\xe9`."""
    return _NOT_A_CHARACTER.sub(_escaped, text)


def one_line(caption: str) -> str:
    return readable(" ".join(caption.split()))


def _escaped(match: re.Match[str]) -> str:
    code = ord(match[0])
    return f"\\x{code - 0xDC00:02x}" if 0xDC80 <= code <= 0xDCFF else repr(match[0])[1:-1]
