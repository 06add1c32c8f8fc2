"""Text files that people write: queries, sentences, photo-sentence pairs and corpora."""

import json
import lzma
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from seesay.data import headings
from seesay.data.folders import PHOTO_EXTENSIONS
from seesay.errors import SeesayError

MAX_LINES_BYTES = 64 * 2**20
MAX_CORPUS_BYTES = 512 * 2**20

_SEPARATORS = "\t,;|"
_PHOTO_SUFFIX = f"(?:{'|'.join(map(re.escape, PHOTO_EXTENSIONS))})"
_SEPARATOR_AFTER_PHOTO = re.compile(rf'{_PHOTO_SUFFIX}"? *([{_SEPARATORS}])', re.IGNORECASE)
_TAB_ID = re.compile(r"^(?:[^\t]*\t(?=\s*\S)|\S*\d\S*\t)")
_COMMA_ID = re.compile(rf'^"?(?:\d+"?[,;](?! )|(?:\d+"? *\||[^\s,;|]+{_PHOTO_SUFFIX}(?:#\d+)?"?[,;|]))', re.IGNORECASE)
_INSIDE_QUOTES = r'(?:[^"]|"")*+'
_QUOTED = f'"{_INSIDE_QUOTES}"'
_OPEN_CELL = re.compile(rf'(?:^|[{_SEPARATORS}])"{_INSIDE_QUOTES}$')
_ROWS_ABOVE_A_HEADER = 10
_NO_SEPARATOR = "between the path and the sentence"
_NAME_THE_COLUMNS = "name the columns in a header row, and quote cells that hold the separator"


@dataclass(frozen=True)
class Pair:
    """One row of a pairs file. `error` says why a malformed row cannot be used."""

    line: int
    path: str
    sentence: str
    error: str | None = None
    split: str | None = None


@dataclass(frozen=True)
class _Columns:
    separator: str
    path: int = 0
    sentences: tuple[int, ...] = (1,)
    count: int = 2
    split: int | None = None


def read_lines(path: Path) -> list[tuple[int, str]]:
    """The stripped, non-blank lines of a file with their 1-based numbers. `-` is standard input."""
    return numbered_lines(read_text(path))


def read_corpus(path: Path) -> list[str]:
    """Unpaired sentences: one a line, each with an optional `id<TAB>` in front, or a table's caption column."""
    name, text = _display_name(path), read_text(path, MAX_CORPUS_BYTES)
    if re.match(r'\s*(?:\[\s*[{"]|\{\s*")', text):
        raise SeesayError(f"{name}: JSON is not read as a corpus; give a sentence a line")
    has_header = any(_header_columns(row) for _, row in islice(_rows(text), _ROWS_ABOVE_A_HEADER))
    if not (sentences := _sentences_of_table(text, name) if has_header else _sentences_of_lines(text)):
        raise SeesayError(f"{name}: holds no sentences")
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


def parse_json(text: str, file: Path, object_hook: Callable[[dict], dict] | None = None) -> Any:
    try:
        return json.loads(text, object_hook=object_hook)
    except json.JSONDecodeError as error:
        raise SeesayError(f"{file}, line {error.lineno}: not valid JSON: {error.msg}") from error
    except (ValueError, RecursionError) as error:
        raise SeesayError(f"{file}: not valid JSON: {error}") from error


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
            if not (seen_photo or header):
                pairs.clear()  # What stood above the header was a title.
            header = columns
            continue
        seen_photo = seen_photo or bool(after_photo)
        if header and (header.separator in row or not after_photo):
            pairs += _pairs(number, row, header)
        else:
            pairs += _pairs(number, row, _Columns(after_photo[1] if after_photo else "\t"))
    return pairs


def _display_name(path: Path) -> str:
    return "standard input" if str(path) == "-" else str(path)


def _sentences_of_table(text: str, name: str) -> list[str]:
    pairs = parse_pairs(text)
    if bad := next((pair for pair in pairs if pair.error and pair.error.endswith(_NAME_THE_COLUMNS)), None):
        raise SeesayError(f"{name}, line {bad.line}: {bad.error}")
    # A row with no separator has no id, and is all sentence.
    return [sentence for p in pairs if (sentence := p.path if _NO_SEPARATOR in (p.error or "") else p.sentence)]


def _sentences_of_lines(text: str) -> list[str]:
    lines = [line for line in text.split("\n") if line.strip().strip(_SEPARATORS)]
    # In one line, "1,000 birds" is a sentence. In most lines, it is an id and a spreadsheet's separator.
    usual = (id_ for id_ in (_COMMA_ID, _TAB_ID) if 2 * sum(map(bool, map(id_.match, lines))) > max(len(lines), 2))
    if id_pattern := next(usual, None):
        lines = [row for _, row in _rows(text)]
        below_title = next((at for at, row in enumerate(lines[:_ROWS_ABOVE_A_HEADER]) if id_pattern.match(row)), 0)
        del lines[:below_title]
    sentences = [sentence for line in lines if (sentence := _unquote((id_pattern or _TAB_ID).sub("", line)))]
    return sentences[1:] if headings.find_captions(sentences[:1]) else sentences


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
    if lines[start].count('"') % 2 and _OPEN_CELL.search(lines[start]):
        for index in range(start + 1, len(lines)):
            # A stray quote must not swallow the pairs below it.
            if _SEPARATOR_AFTER_PHOTO.search(lines[index].partition('"')[0]):
                break
            if lines[index].count('"') % 2:
                closes_the_cell = re.match(rf'{_INSIDE_QUOTES}" *(?:[{_SEPARATORS}]|$)', lines[index])
                return index + 1 if closes_the_cell else start + 1
    return start + 1


def _header_columns(row: str) -> _Columns | None:
    for separator in filter(row.__contains__, _SEPARATORS):
        names = [_unquote(cell) for cell in _cells(row.lstrip("#"), separator)]
        sentences = headings.find_captions(names)
        if sentences and (path := headings.find_heading(names, headings.PHOTO)) is not None:
            return _Columns(separator, path, sentences, len(names), headings.find_heading(names, headings.SPLIT))
    return None


def _pairs(number: int, row: str, columns: _Columns) -> list[Pair]:
    """One for each of the row's sentences, or one with the error."""
    if columns.separator not in row:
        separator = "tab" if columns.separator == "\t" else repr(columns.separator)
        return [Pair(number, row.strip(), "", f"no {separator} {_NO_SEPARATOR}")]
    cells = _cells(row, columns.separator)
    while cells and not cells[-1].strip():
        cells.pop()
    if columns.separator != "\t" and (columns.sentences, columns.count) == ((1,), 2):
        cells = _rejoin_unquoted_commas(cells, columns.separator)
    padded = cells + [""] * columns.count
    path = _unquote(padded[columns.path])
    sentence, *others = [text for at in columns.sentences if (text := _unquote(padded[at]))] or [""]
    if sentence.lower().endswith(PHOTO_EXTENSIONS) and " " in path and "." not in path.rstrip(". "):
        path, sentence = sentence, path
    if len(cells) > columns.count:
        error = f"{len(cells)} columns where {columns.count} are expected; {_NAME_THE_COLUMNS}"
    elif not (path and sentence):
        error = f"the {'sentence' if path else 'path'} is empty"
    else:
        split = None if columns.split is None else _unquote(padded[columns.split])
        return [Pair(number, path, text, split=split) for text in (sentence, *others)]
    return [Pair(number, path, sentence, error)]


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
    return re.findall(rf"( *{_QUOTED} *|[^{separator}]*)[{separator}]", row + separator)


def _unquote(cell: str) -> str:
    cell = cell.strip()
    return cell[1:-1].replace('""', '"').strip() if re.fullmatch(_QUOTED, cell) else cell
