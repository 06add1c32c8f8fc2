"""Named arrays in a safetensors file that is mapped and not read, yet is noticed if damaged."""

import io
import json
import math
import mmap
import os
import time
import zlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np
from safetensors import numpy as safetensors_numpy

from seesay.locations import replacing

_TYPES = {"I8": "i1", "U8": "u1", "I32": "<i4", "I64": "<i8", "F16": "<f2", "F32": "<f4"}
_ALWAYS_CHECKED_BYTES = 1 << 23


class ArrayFile:
    """Checking gigabytes takes seconds, so a large file is trusted while its modification time is the one in it."""

    def __init__(self, stream: io.BufferedReader | io.BytesIO, path: Path | None) -> None:
        self._stream, self.path = stream, path
        buffer: memoryview | mmap.mmap
        if isinstance(stream, io.BytesIO):
            buffer = stream.getbuffer()
        else:
            buffer = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
        start = 8 + int.from_bytes(buffer[:8], "little")
        header = json.loads(bytes(buffer[8 : min(start, 1 << 16)]))
        about = header.pop("__metadata__")
        self._starts = {name: start + entry["data_offsets"][0] for name, entry in header.items()}
        self.arrays: dict[str, np.ndarray] = {}
        for name, entry in header.items():
            values = np.frombuffer(buffer, _TYPES[entry["dtype"]], math.prod(entry["shape"]), self._starts[name])
            self.arrays[name] = values.reshape(entry["shape"])
        if path:
            written = int(about["written"])
            was_touched = self._state()[1] != written
            if (was_touched or len(buffer) <= _ALWAYS_CHECKED_BYTES) and _checksum(self.arrays) != about["checksum"]:
                raise ValueError(f"{path} is damaged")
            if was_touched:
                with suppress(OSError):
                    os.utime(path, ns=(written, written))
        self._opened = self._state()

    @classmethod
    def open(cls, path: Path) -> "ArrayFile | None":
        """A damaged file is deleted."""
        try:
            stream = path.open("rb")
        except OSError:
            return None
        try:
            return cls(stream, path)
        except OSError:
            stream.close()
        except (ValueError, KeyError, TypeError, AttributeError, OverflowError):
            stream.close()
            discard(path)
        return None

    @classmethod
    def write(cls, path: Path, arrays: Mapping[str, np.ndarray]) -> "ArrayFile":
        """If the disk will not take them, they stay in memory, with no `path`."""
        arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
        written = (int(time.time()) // 2 - 1) * 2 * 10**9  # Every file system can hold an even second.
        content = safetensors_numpy.save(arrays, {"written": str(written), "checksum": _checksum(arrays)})
        with suppress(OSError):
            with replacing(path) as scratch:
                with scratch.open("wb") as stream:
                    stream.write(content)
                    stream.flush()
                    os.fsync(stream.fileno())
                os.utime(scratch, ns=(written, written))
            if opened := cls.open(path):
                return opened
        return cls(io.BytesIO(content), None)

    def is_intact(self) -> bool:
        """Ask before each use: reading the map of a file that has been cut short ends the process."""
        return self._state() == self._opened

    def copy(self, name: str, first_row: int, into: np.ndarray) -> None:
        """Through the map, the rows would count twice in the process's memory."""
        self._stream.seek(self._starts[name] + first_row * self.arrays[name].strides[0])
        self._stream.readinto(into.data)

    def __del__(self) -> None:
        if self.path:
            self._stream.close()

    def _state(self) -> tuple[int, int]:
        if not self.path:
            return 0, 0
        status = os.fstat(self._stream.fileno())
        return status.st_size, status.st_mtime_ns


def discard(path: Path) -> None:
    with suppress(OSError):
        path.unlink()


def _checksum(arrays: Mapping[str, np.ndarray]) -> str:
    total = 0
    for name, array in sorted(arrays.items()):
        total = zlib.crc32(array.data, zlib.crc32(f"{name}{array.shape}{array.dtype}".encode(), total))
    return str(total)
