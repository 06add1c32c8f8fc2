"""Text files that people write: queries, sentences, photo-sentence pairs and corpora."""

import lzma
import re
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from seesay.data.folders import PHOTO_EXTENSIONS
from seesay.errors import SeesayError

MAX_LINES_BYTES = 64 * 2**20
MAX_CORPUS_BYTES = 512 * 2**20

_PHOTO_SUFFIX = f"(?:{'|'.join(map(re.escape, PHOTO_EXTENSIONS))})"
_SEPARATOR_AFTER_PHOTO = re.compile(_PHOTO_SUFFIX + r'"? *([\t,;])', re.IGNORECASE)
_PATH_HEADING = re.compile(r"(?:photo|image|img|picture|file)?[ _-]?(?:path|file|name)?s?", re.IGNORECASE)
_SENTENCE_HEADING = re.compile(r"(?:sentence|caption|text|query|description)s?", re.IGNORECASE)
_TAB_ID = re.compile(r"^(?:[^\t]*\t(?=\s*\S)|\S*\d\S*\t)")
_COMMA_ID = re.compile(r'^"?(?:\d+|\w*id)"?[,;](?! )', re.IGNORECASE)
_QUOTED = r'"(?:[^"]|"")*+"'
_SEPARATORS = "\t,;"


@dataclass(frozen=True)
class Pair:
    """One row of a pairs file. `error` says why a malformed row cannot be used."""

    line: int
    path: str
    sentence: str
    error: str | None = None


@dataclass(frozen=True)
class _Columns:
    separator: str
    path: int = 0
    sentence: int = 1
    count: int = 2


def read_lines(path: Path) -> list[tuple[int, str]]:
    """The stripped, non-blank lines of a file with their 1-based numbers. `-` is standard input."""
    return numbered_lines(read_text(path))


def read_corpus(path: Path) -> list[str]:
    """Unpaired sentences, one a line, each with an optional `id<TAB>` in front."""
    lines = [line for line in read_text(path, MAX_CORPUS_BYTES).split("\n") if line.strip()]
    # In one line, "1,000 birds" is a sentence. In most lines, it is an id and a spreadsheet's separator.
    comma_ids = 2 * sum(bool(_COMMA_ID.match(line)) for line in lines) > max(len(lines), 2)
    id_pattern = _COMMA_ID if comma_ids else _TAB_ID
    sentences = [sentence for line in lines if (sentence := _unquote(id_pattern.sub("", line)))]
    if sentences and _SENTENCE_HEADING.fullmatch(sentences[0]):
        del sentences[0]
    if not sentences:
        raise SeesayError(f"{_display_name(path)}: holds no sentences")
    return sentences


def read_pairs(path: Path) -> list[Pair]:
    """The `path<TAB>sentence` rows of a file. A malformed row carries its error and fails nothing else."""
    return parse_pairs(read_text(path))


def read_text(path: Path, max_bytes: int = MAX_LINES_BYTES) -> str:
    """The text of a UTF-8 file, an `.xz` file or standard input (`-`), with `\\n` for every line ending."""
    name = _display_name(path)
    open_file = lzma.open if path.suffix.lower() == ".xz" else open
    try:
        with nullcontext(sys.stdin.buffer) if str(path) == "-" else open_file(path, "rb") as stream:
            content = stream.read(max_bytes + 1)
    except OSError as error:
        raise SeesayError(f"{name}: cannot be read: {error.strerror or error}") from error
    except (lzma.LZMAError, EOFError) as error:
        raise SeesayError(f"{name}: not a complete .xz file") from error
    if len(content) > max_bytes:
        raise SeesayError(f"{name}: larger than the limit of {max_bytes // 2**20} MiB")
    return decode_text(content, name)


def decode_text(content: bytes, name: str) -> str:
    """`content` as UTF-8 text with `\\n` line endings. `name` is what an error calls it."""
    content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    # UTF-16 without a byte order mark is valid UTF-8, with a NUL beside every letter.
    if b"\0" in content:
        raise SeesayError(f"{name}: UTF-16 or not text at all; save it as UTF-8 text")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise SeesayError(f"{name}, line {line}: not UTF-8 text; save it as UTF-8") from error


def numbered_lines(text: str) -> list[tuple[int, str]]:
    # Not splitlines(), which also breaks at form feeds and Unicode separators.
    return [(number, line.strip()) for number, line in enumerate(text.split("\n"), 1) if line.strip()]


def parse_pairs(text: str) -> list[Pair]:
    pairs: list[Pair] = []
    header = None
    seen_photo = False
    for number, row in _rows(text):
        after_photo = _SEPARATOR_AFTER_PHOTO.search(row)
        if not after_photo and (columns := _header_columns(row)):
            header = columns
            if not seen_photo:
                pairs.clear()  # What stood above the header was a title.
            continue
        seen_photo = seen_photo or bool(after_photo)
        columns = header if header and header.separator in row else _Columns(after_photo[1] if after_photo else "\t")
        pairs.append(_pair(number, row, columns))
    return pairs


def _display_name(path: Path) -> str:
    return "standard input" if str(path) == "-" else str(path)


def _rows(text: str) -> Iterator[tuple[int, str]]:
    """Non-empty rows with their first line's number. A quoted cell may run over several lines."""
    lines = text.split("\n")
    start = 0
    while start < len(lines):
        end = _row_end(lines, start)
        row = " ".join(lines[start:end])
        if row.strip(_SEPARATORS + '" ').strip():
            yield start + 1, row
        start = end


def _row_end(lines: list[str], start: int) -> int:
    if lines[start].count('"') % 2 and re.search(_PHOTO_SUFFIX + r'"?[\t,;]"', lines[start], re.IGNORECASE):
        for index in range(start + 1, len(lines)):
            # A stray quote must not swallow the pairs below it.
            if _SEPARATOR_AFTER_PHOTO.search(lines[index]):
                break
            if lines[index].count('"') % 2:
                return index + 1
    return start + 1


def _header_columns(row: str) -> _Columns | None:
    for separator in _SEPARATORS:
        headings = [_unquote(cell) for cell in _cells(row.lstrip("#"), separator)]
        paths = [i for i, heading in enumerate(headings) if heading and _PATH_HEADING.fullmatch(heading)]
        sentences = [i for i, heading in enumerate(headings) if _SENTENCE_HEADING.fullmatch(heading)]
        if paths and sentences:
            return _Columns(separator, paths[0], sentences[0], len(headings))
    return None


def _pair(number: int, row: str, columns: _Columns) -> Pair:
    if columns.separator not in row:
        return Pair(number, row.strip(), "", "no tab between the path and the sentence")
    cells = _cells(row, columns.separator)
    while cells and not cells[-1].strip():
        cells.pop()
    if columns.separator != "\t" and (columns.sentence, columns.count) == (1, 2):
        cells = _rejoin_unquoted_commas(cells, columns.separator)
    padded = cells + [""] * columns.count
    path, sentence = _unquote(padded[columns.path]), _unquote(padded[columns.sentence])
    if sentence.lower().endswith(PHOTO_EXTENSIONS) and " " in path and "." not in path.rstrip(". "):
        path, sentence = sentence, path
    error = None
    if len(cells) > columns.count:
        error = f"{len(cells)} columns where {columns.count} are expected; name the columns in a header row"
    elif not path:
        error = "the path is empty"
    elif not sentence:
        error = "the sentence is empty"
    return Pair(number, path, sentence, error)


def _rejoin_unquoted_commas(cells: list[str], separator: str) -> list[str]:
    """Typed prose has a space after its commas, and a spreadsheet's next column has none."""
    rejoined = cells[:2]
    for cell in cells[2:]:
        if cell.startswith(" "):
            rejoined[-1] += separator + cell
        else:
            rejoined.append(cell)
    return rejoined


def _cells(row: str, separator: str) -> list[str]:
    # The csv module would turn `"Stop" says the sign` into `Stop says the sign`.
    return re.findall(rf"( *{_QUOTED} *|[^{separator}]*){separator}", row + separator)


def _unquote(cell: str) -> str:
    cell = cell.strip()
    return cell[1:-1].replace('""', '"').strip() if re.fullmatch(_QUOTED, cell) else cell
