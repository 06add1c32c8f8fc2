import csv
import io
import lzma
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from seesay.data.lines import MAX_LINES_BYTES, Pair, parse_pairs, read_corpus, read_lines, read_pairs
from seesay.errors import SeesayError

quick = settings(derandomize=True, max_examples=60, deadline=None, database=None)


@pytest.fixture
def saved(tmp_path):
    def save(content, name="input.txt"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_lines_keep_their_numbers(saved, newline, mark):
    text = mark + newline.join([" a dog ", "", "\t", "un café"])
    assert read_lines(saved(text)) == [(1, "a dog"), (4, "un café")]


def test_only_real_newlines_end_a_line(saved):
    assert read_lines(saved("a\u2028b\x0cc\x85d\n")) == [(1, "a\u2028b\x0cc\x85d")]


def test_dash_is_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO("café\n".encode()), encoding="ascii"))
    assert read_lines(Path("-")) == [(1, "café")]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "cp1252"])
def test_other_encodings_are_refused(saved, encoding):
    with pytest.raises(SeesayError, match=r"input\.txt.*save it as UTF-8"):
        read_lines(saved("a dog\nun café\n".encode(encoding)))


def test_a_bad_byte_is_located(saved):
    with pytest.raises(SeesayError, match="line 3"):
        read_lines(saved(b"\xef\xbb\xbfa\r\nb\r\n\xe9\r\n"))


@pytest.mark.parametrize("name", ["absent.txt", "."])
def test_missing_files_and_folders_are_refused(tmp_path, name):
    with pytest.raises(SeesayError, match="cannot be read"):
        read_lines(tmp_path / name)


def test_oversized_files_are_refused(saved):
    path = saved("")
    with path.open("wb") as file:
        file.truncate(MAX_LINES_BYTES + 1)
    with pytest.raises(SeesayError, match="limit of 64 MiB"):
        read_lines(path)


@pytest.mark.parametrize(
    "text",
    [
        "a b.jpg\ta dog, running",
        "PATH\tSentence\n\t\na b.jpg\ta dog, running\t\t\n\t\t",
        "Summer report\t\n\npath\tsentence\na b.jpg\ta dog, running",
        '"path"\t"sentence"\n"a b.jpg"\t"a dog, running"',
        'a b.jpg\t"a dog,\nrunning"',
        'a b.jpg,"a dog, running"\n,',
        "a b.jpg, a dog, running",
        "image;caption\na b.jpg;a dog, running",
        "id\tsentence\tnote\tpath\n1\ta dog, running\tblurred\ta b.jpg",
        "a dog, running\ta b.jpg",
        "image_name| comment_number| comment\na b.jpg| 0| a dog, running",
        'Caption,Image ID,File Name\n"a dog,\nrunning",7,a b.jpg',
    ],
)
def test_pairs_as_people_save_them(saved, text):
    [pair] = read_pairs(saved(text))
    assert (pair.path, pair.sentence, pair.error) == ("a b.jpg", "a dog, running", None)


@pytest.mark.parametrize(
    "sentence", ['"Stop" says the sign', '"red" and "blue"', 'a 12" record', '"unclosed', "a copy of b.jpg"]
)
def test_sentences_stay_as_typed(sentence):
    assert parse_pairs(f'a.jpg\t{sentence}\nb.jpg\ta 7" disc') == [
        Pair(1, "a.jpg", sentence),
        Pair(2, "b.jpg", 'a 7" disc'),
    ]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("a.jpg a dog", "no tab"),
        ("a dog, running", "no tab"),
        ("a.jpg\t", "sentence is empty"),
        ("\ta dog", "path is empty"),
        ("a.jpg\ta dog\t0.5", "3 columns"),
        ("a.jpg,a dog,0.5", "3 columns"),
    ],
)
def test_a_malformed_row_fails_alone(row, cause):
    bad, good = parse_pairs(f"{row}\n\nb.jpg\ta cat")
    assert bad.line == 1 and cause in bad.error
    assert good == Pair(3, "b.jpg", "a cat")


def test_a_second_header_keeps_the_pairs_above_it():
    pairs = parse_pairs("path\tsentence\na.jpg\ta dog\n" * 2)
    assert [pair.line for pair in pairs] == [2, 4]


@quick
@given(
    st.lists(st.text('ab é",;\t', min_size=1).map(str.strip).filter(bool), max_size=5),
    st.sampled_from("\t,;"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_a_spreadsheet_writes_is_read_back(sentences, separator, quoting):
    rows = [(f"{number}.jpg", sentence) for number, sentence in enumerate(sentences)]
    file = io.StringIO()
    csv.writer(file, delimiter=separator, quoting=quoting, lineterminator="\n").writerows(rows)
    assert [(pair.path, pair.sentence) for pair in parse_pairs(file.getvalue())] == rows


@quick
@given(st.lists(st.sampled_from(["a.jpg", "path", "sentence", "dog", *'\t\n ",;'])).map("".join))
def test_every_row_is_complete_or_says_why_not(text):
    assert all(pair.error or (pair.path and pair.sentence) for pair in parse_pairs(text))


@pytest.mark.parametrize(
    "text",
    [
        "a dog\n\n1,000 birds\n",
        "a dog\t\n1,000 birds\t\n",
        "17\ta dog\n18\t\nb.jpg#0\t1,000 birds",
        "id\ttext\n17\ta dog\n1,000 birds",
        'id,text\n17,a dog\n18,"1,000 birds"',
        "Summer report\n\nsplit;Caption;image\ntrain;a dog;a.jpg\n;;\ntest;1,000 birds;b.jpg",
        'Summer report\t\n17\t"a\ndog"\n18\t\n19\t1,000 birds\n20\t\n',
        "a.jpg,a dog\nb.jpg,1,000 birds",
    ],
)
def test_corpus_ids_are_dropped(saved, text):
    assert read_corpus(saved(text)) == ["a dog", "1,000 birds"]
    assert read_corpus(saved(lzma.compress(text.encode()), "corpus.tsv.xz")) == ["a dog", "1,000 birds"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"plain text", "not a complete"),
        (lzma.compress(b"a")[:-9], "not a complete"),
        (lzma.compress(b""), "no s"),
        (lzma.compress(b'{"text": "a dog"}'), "JSON is not read"),
        (lzma.compress(b"id,text\n1,a dog,0.5"), "line 2: 3 columns"),
    ],
    ids=["not compressed", "cut off", "empty", "JSON", "too many columns"],
)
def test_unusable_corpora_are_refused(saved, content, cause):
    with pytest.raises(SeesayError, match=cause):
        read_corpus(saved(content, "corpus.xz"))
