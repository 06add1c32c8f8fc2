"""Files of word vectors: word2vec's text and binary forms, GloVe, and fastText's .vec and .bin.

A published file holds gigabytes and a vocabulary wants a few thousand of its rows, so files are streamed, where
gensim would load them whole.
"""

import bz2
import codecs
import gzip
import io
import lzma
import re
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import numpy as np

from seesay.errors import SeesayError

Value = TypeVar("Value")

_DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
_ZIP, _PICKLE, _FASTTEXT = b"PK\x03\x04", b"\x80", struct.pack("<i", 793712314)
_CHUNK = 2**20
_ENTRIES_CHECKED = 3


def read_vectors(path: Path, words: Iterable[str]) -> dict[str, np.ndarray]:
    """The vectors of those lower-case `words` that the file has, in any case."""
    with _opened(path) as file:
        if _starts_with(file, _FASTTEXT):
            found = _fasttext_vectors(file, set(words))
        else:
            entries, parse = _entries(file)
            found = {word: parse(raw) for word, raw in _choose(entries, set(words)).items()}
        if not all(np.isfinite(vector).all() for vector in found.values()):
            raise ValueError("it holds numbers that are not finite")
    return found


def check_vector_file(path: Path) -> None:
    """Reads only the file's start."""
    with _opened(path) as file:
        if _starts_with(file, _FASTTEXT):
            _fasttext_header(file)
        else:
            entries, parse = _entries(file)
            if not [parse(raw) for _, raw in islice(entries, _ENTRIES_CHECKED)]:
                raise ValueError("it has no word followed by numbers")


@contextmanager
def _opened(path: Path) -> Iterator[BinaryIO]:
    try:
        with ExitStack() as stack:
            file: Any = stack.enter_context(path.open("rb"))
            if _starts_with(file, _ZIP):
                archive = stack.enter_context(zipfile.ZipFile(file))
                if len(names := [member.filename for member in archive.infolist() if not member.is_dir()]) != 1:
                    raise SeesayError(f"{path} holds {len(names)} files; unpack the one with the word vectors")
                file = stack.enter_context(archive.open(names[0]))
            for magic, decompress in _DECOMPRESSORS.items():
                if _starts_with(file, magic):
                    file = stack.enter_context(decompress(file))
            if _starts_with(file, _PICKLE):
                raise SeesayError(f"{path} is a pickle, which can run code; write it with save_word2vec_format")
            yield io.BufferedReader(file, _CHUNK)
    except OSError as error:
        raise SeesayError(f"{path}: cannot be read: {error.strerror or error}") from error
    except (ValueError, EOFError, struct.error, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise SeesayError(f"{path} is not a whole word2vec, GloVe or fastText file: {error}") from error


def _starts_with(file: Any, magic: bytes) -> bool:
    return file.peek(len(magic)).startswith(magic)


def _choose(entries: Iterable[tuple[bytes, Value]], wanted: set[str]) -> dict[str, Value]:
    """A word's own spelling wins, and else the first that differs in case: files list common words first."""
    chosen: dict[str, Value] = {}
    lacking = set(wanted)
    for raw, value in entries:
        spelling = raw.decode(errors="replace")
        if (word := spelling.lower()) in lacking and (word == spelling or word not in chosen):
            chosen[word] = value
            if word == spelling:
                lacking.remove(word)
                if not lacking:
                    break
    return chosen


def _entries(file: BinaryIO) -> tuple[Iterator[tuple[bytes, bytes]], Callable[[bytes], np.ndarray]]:
    """Each word with its unparsed numbers, and the function that parses them."""
    first = file.readline(_CHUNK).removeprefix(codecs.BOM_UTF8)
    lines: Iterable[bytes] = file
    if header := re.fullmatch(rb"(\d+) (\d+)\s*", first):
        count, width = map(int, header.groups())
        start = file.peek(_CHUNK)  # type: ignore[attr-defined]
        if not re.match(rb"\S+(?:[ \t]+[-+.\w]+){2,}[ \t\r]*(?:\n|\Z)", start):
            return _records(file, count, b" ", 4 * width), partial(np.frombuffer, dtype="<f4")
    else:
        width, lines = len(first.split()) - 1, chain([first], file)
    if width < 2:
        raise ValueError("its first line is neither a header nor a word with its numbers")

    def parse(raw: bytes) -> np.ndarray:
        if len(numbers := raw.split()) != width:
            raise ValueError(f"a word has {len(numbers)} numbers where {width} are expected")
        return np.array(numbers, np.float32)

    # GloVe has a few words with spaces in them, such as "at name@domain.com".
    split = (line.split(maxsplit=1) for line in lines)
    return ((e[0], e[1]) for e in split if len(e) == 2 and re.match(rb"-?(?:\.?\d|nan|inf)", e[1])), parse


def _records(file: BinaryIO, count: int, separator: bytes, size: int) -> Iterator[tuple[bytes, bytes]]:
    """Words that each end in `separator`, with the `size` bytes after it. The file is left just past the last."""
    for _ in range(count):
        word = bytearray()
        while (byte := file.read(1)) != separator and byte and len(word) < _CHUNK:
            word += byte
        if byte != separator:
            raise EOFError("it ends early")
        yield bytes(word).lstrip(b"\n"), _read(file, size)


def _read(file: BinaryIO, size: int) -> bytes:
    if not 0 <= size <= _CHUNK or len(content := file.read(size)) < size:
        raise EOFError("it ends early")
    return content


def _fasttext_header(file: BinaryIO) -> tuple[int, int, int, int, int]:
    """The width, the number of words, the number of buckets for n-grams, and their shortest and longest length."""
    width, buckets, shortest, longest, words, labels, pruned = struct.unpack("<8xi28x3i16x2i8xq", _read(file, 92))
    if labels or pruned >= 0:
        raise ValueError("it is a classifier or is quantised; give its .vec file")
    return width, words, buckets, shortest, longest


def _fasttext_vectors(file: BinaryIO, wanted: set[str]) -> dict[str, np.ndarray]:
    """A word's vector is the mean of its own row and those of its n-grams."""
    from gensim.models.fasttext import ft_ngram_hashes

    width, words, buckets, shortest, longest = _fasttext_header(file)
    spellings = [word for word, _ in _records(file, words, b"\0", 9)]
    rows_of = {}
    for word, row in _choose(zip(spellings, range(words), strict=True), wanted).items():
        hashes = ft_ngram_hashes(spellings[row].decode(errors="replace"), shortest, longest, buckets) if buckets else []
        rows_of[word] = [row, *(words + bucket for bucket in hashes)]
    if struct.unpack("<?2q", _read(file, 17)) != (False, words + buckets, width):
        raise ValueError("its matrix does not fit its header")
    start, table = file.tell(), {}
    for row in sorted(set(chain(*rows_of.values()))):
        file.seek(start + 4 * width * row)
        table[row] = np.frombuffer(_read(file, 4 * width), "<f4")
    return {word: np.mean([table[row] for row in rows], 0) for word, rows in rows_of.items()}
