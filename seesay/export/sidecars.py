"""Write each caption to a file beside its photo."""

import shutil
import stat
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Literal

from seesay.data.patterns import possible_shards
from seesay.errors import SeesayError, UsageError
from seesay.export.sidecar_names import SidecarNames
from seesay.export.text import one_line
from seesay.export.xmp import with_description
from seesay.locations import as_path, replacing
from seesay.results import Caption, Failure, SidecarReport
from seesay.urls import is_url

Kind = Literal["txt", "xmp"]

NO_ROOM_BESIDE = "seesay writes nothing into a store or a shard; use --csv, --parquet or --json"


def write_sidecars(
    captions: Caption | Iterable[Caption | Failure], kind: Kind = "txt", overwrite: bool = False
) -> SidecarReport:
    """An existing sidecar is left alone, unless `overwrite`: then an XMP file loses only its description."""
    sidecars = Sidecars(kind, overwrite)
    for each in [captions] if isinstance(captions, Caption) else captions:
        if isinstance(each, Failure):
            sidecars.report.failures.append(each)
        else:
            sidecars.write(each)
    return sidecars.report


class Sidecars:
    def __init__(self, kind: Kind, overwrite: bool) -> None:
        if kind not in ("txt", "xmp"):
            raise UsageError(f"a sidecar's kind is txt or xmp, not {kind!r}")
        names = SidecarNames()
        self._name: Callable[[Path], Path] = names.txt if kind == "txt" else names.xmp
        self._content: Callable[[bytes, str], bytes] = _as_text if kind == "txt" else with_description
        self._overwrite = overwrite
        self._seen: set[Path] = set()
        self.kind, self.report = kind, SidecarReport()

    def write(self, caption: Caption) -> Failure | None:
        photo, name = as_path(caption.path), "its sidecar"
        try:
            if not photo.is_file():
                if is_url(photo) or possible_shards(caption.path):
                    raise SeesayError(NO_ROOM_BESIDE)
                raise SeesayError("there is no such photo")
            file = self._name(photo)
            name = file.name
            if (identity := file.parent.resolve() / name) not in self._seen:
                self._seen.add(identity)
                self._write(file, lambda old: self._content(old, caption.caption))
        except (OSError, SeesayError) as error:
            reason = str(error.strerror).lower() if isinstance(error, OSError) else error
            self.report.failures.append(Failure(caption.path, f"{caption.path}: cannot write {name}: {reason}"))
            return self.report.failures[-1]
        return None

    def _write(self, file: Path, content: Callable[[bytes], bytes]) -> None:
        try:
            _create(file, content(b""))
        except FileExistsError:
            if not self._overwrite:
                self.report.kept.append(str(file))
                return
            _rewrite(file, content)
        self.report.written.append(str(file))


def _as_text(_old: bytes, caption: str) -> bytes:
    return f"{one_line(caption)}\n".encode()


def _create(file: Path, content: bytes) -> None:
    stream = file.open("xb")
    try:
        with stream:
            stream.write(content)
    except BaseException:  # Half a sidecar would be kept by every later run.
        file.unlink()
        raise


def _rewrite(file: Path, content: Callable[[bytes], bytes]) -> None:
    if not stat.S_ISREG(file.lstat().st_mode):
        raise SeesayError("it is a link or a folder, not a plain file")
    with file.open("r+b") as stream:  # For writing, so that a read-only sidecar is refused.
        new = content(stream.read())
    with replacing(file) as scratch:
        scratch.write_bytes(new)
        shutil.copymode(file, scratch)
