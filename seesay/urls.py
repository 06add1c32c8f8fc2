"""Names of photos that are not plain files: objects in a store, and members of a tar shard."""

from __future__ import annotations

import io
import os
import re
from pathlib import PosixPath, WindowsPath
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pathlib import Path as _Path

    from seesay.data.folders import PhotoFile
else:
    _Path = WindowsPath if os.name == "nt" else PosixPath

_SCHEME = "[A-Za-z][A-Za-z0-9+.-]+"
_URL = re.compile(rf"((?:{_SCHEME}::)*{_SCHEME})://([^/]*)(.*)", re.DOTALL)
_COLLAPSED = re.compile(rf"^({_SCHEME}:)/")
_PLAIN_HOST = re.compile(r"([^:@]*@)?([^:@]*|\[[0-9A-Fa-f:]*\])(:\d+)?")


class FarPath(_Path):
    """A Path that keeps a URL's `//`. It may carry what a listing knew of the photo, and the photo's bytes, so that
    the several readers of one photo ask its store nothing more."""

    _text = ""
    file: PhotoFile | None = None
    content: bytes | None = None

    @classmethod
    def named(cls, text: str) -> FarPath:
        path = cls(text)
        path._text = text
        return path

    @classmethod
    def of(cls, file: PhotoFile, content: bytes | None = None) -> FarPath:
        path = cls.named(file.path)
        path.file, path.content = file, content
        return path

    def __str__(self) -> str:
        if self._text:
            return self._text
        url, is_collapsed = _COLLAPSED.subn(r"\1//", (plain := super().__str__()).replace(os.sep, "/"))
        return url if is_collapsed else plain

    def __reduce__(self) -> tuple:
        return type(self).named, (str(self),), {"file": self.file}

    def open(self, *arguments: Any, **options: Any) -> Any:
        return super().open(*arguments, **options) if self.content is None else io.BytesIO(self.content)

    def absolute(self) -> FarPath:
        return self if is_url(self) else super().absolute()


def is_url(path: str | os.PathLike[str]) -> bool:
    return "://" in (text := os.fspath(path)) and bool(_URL.match(text))


def origin(url: str) -> str:
    """The scheme and the host or bucket."""
    return "/".join(url.split("/", 3)[:3])


def objection_to(url: str) -> str | None:
    """Why this URL cannot name a photo. Names are stored and printed, so they must hold no secret."""
    scheme, host, rest = next(_URL.finditer(url)).groups()
    if "::" in scheme + rest:
        return "chained URLs, with ::, are not supported"
    is_web = scheme.lower() in ("http", "https")
    has_query = re.search(r"\?" if is_web else r"\?[^/]*=", host + rest)
    if has_query or not _PLAIN_HOST.fullmatch(host) or (is_web and "@" in host):
        return (
            "a URL cannot hold a password, a token or a query, since it is stored and printed; "
            "put credentials in the store's usual environment variables or in fsspec's configuration"
        )
    return None if host or rest.strip("/") else f"{url} names no bucket or host"


def as_prefix(folder: str | os.PathLike[str]) -> str:
    """What the names of everything in a folder or shard start with."""
    separator = "/" if is_url(folder) else os.sep
    return os.fspath(folder).rstrip(separator) + separator
