"""Photos that were dropped in: the last few, in a private folder that is removed on exit."""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from starlette.exceptions import HTTPException
from starlette.requests import Request

from seesay.data.folders import PHOTO_EXTENSIONS
from seesay.web.limits import LIMITS

MOST_KEPT, _MOST_BYTES_KEPT = 32, 256_000_000
_ARRIVING_AT_ONCE = 4
_SECONDS_OF_SILENCE = 30


@dataclass(frozen=True)
class Upload:
    file: Path
    name: str
    size: tuple[int, int]
    length: int


class Uploads:
    def __init__(self) -> None:
        self._folder = TemporaryDirectory(prefix="seesay-uploads-")
        self._kept: dict[str, Upload] = {}
        self._arriving = asyncio.Semaphore(_ARRIVING_AT_ONCE)

    def get(self, photo_id: str) -> Upload | None:
        return self._kept.get(photo_id)

    @asynccontextmanager
    async def receiving(self, request: Request, name: str) -> AsyncIterator[Path]:
        """The request's body as a file, which is removed if the block fails."""
        _require_within_limit(int(request.headers.get("content-length", 0)))
        # Some RAW formats are told from TIFF by their extension.
        extension = next(filter(name.lower().endswith, PHOTO_EXTENSIONS), "")
        file = Path(self._folder.name) / f"upload-{secrets.token_hex(12)}{extension}"
        async with self._arriving:
            try:
                await _save(request, file)
                yield file
            except BaseException:
                file.unlink(missing_ok=True)
                raise

    def keep(self, file: Path, name: str, size: tuple[int, int]) -> str:
        """Returns the photo's id. The oldest uploads make room."""
        kept = self._kept
        kept[file.stem] = Upload(file, name, size, file.stat().st_size)
        while len(kept) > MOST_KEPT or sum(upload.length for upload in kept.values()) > _MOST_BYTES_KEPT:
            kept.pop(next(iter(kept))).file.unlink(missing_ok=True)
        return file.stem

    def close(self) -> None:
        self._folder.cleanup()


async def _save(request: Request, file: Path) -> None:
    chunks = request.stream()
    with file.open("wb") as output:
        try:
            while chunk := await asyncio.wait_for(anext(chunks), _SECONDS_OF_SILENCE):
                _require_within_limit(output.tell() + len(chunk))
                output.write(chunk)
        except TimeoutError:
            raise HTTPException(408, "the upload stalled") from None


def _require_within_limit(length: int) -> None:
    if length > LIMITS.upload_bytes:
        raise HTTPException(413, f"the upload is larger than the limit of {LIMITS.upload_bytes // 10**6} MB")
