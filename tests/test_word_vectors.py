import bz2
import gzip
import lzma
import pickle
import zipfile

import numpy as np
import pytest
from gensim.models import FastText, KeyedVectors
from gensim.models.fasttext import save_facebook_model

from seesay import SeesayError, UsageError
from seesay.align.vector_files import read_vectors
from seesay.align.word_vectors import check_word_vectors, word_vectors

SPELLINGS = ["Dog", "dog", "Paris", "PARIS", "狗", "runs"]
TABLE = np.random.default_rng(0).standard_normal((len(SPELLINGS), 6)).astype(np.float32)
FORMS = {"text": {}, "binary": {"binary": True}, "glove": {"write_header": False}}


def write(path, form="text"):
    vectors = KeyedVectors(TABLE.shape[1])
    vectors.add_vectors(SPELLINGS, TABLE)
    vectors.save_word2vec_format(str(path), **FORMS[form])
    return path


def packed(path, packing):
    content = path.read_bytes()
    if packing is zipfile:
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("vectors", content)
    elif packing:
        path.write_bytes(packing.compress(content))
    return path


@pytest.mark.parametrize("packing", [None, gzip, bz2, lzma, zipfile])
@pytest.mark.parametrize("form", FORMS)
def test_a_word_takes_its_own_spelling_or_else_the_first_in_another_case(tmp_path, form, packing):
    path = packed(write(tmp_path / "vectors", form), packing)
    check_word_vectors(str(path))
    found = read_vectors(path, ["dog", "paris", "狗", "zebra"])
    assert list(found) == ["dog", "paris", "狗"]
    np.testing.assert_allclose(list(found.values()), TABLE[[1, 2, 4]], rtol=1e-6)


@pytest.mark.parametrize("packing", [None, gzip])
def test_fasttext_s_binary_file_gives_the_vectors_that_gensim_does(tmp_path, packing):
    model = FastText([["a", "Dog", "runs", "café"]] * 5, vector_size=6, min_count=1, bucket=50, workers=1)
    save_facebook_model(model, str(tmp_path / "model.bin"))
    check_word_vectors(str(packed(tmp_path / "model.bin", packing)))
    found = read_vectors(tmp_path / "model.bin", ["dog", "café", "zebra"])
    assert len(found) == 2
    np.testing.assert_allclose([found["dog"], found["café"]], model.wv["Dog", "café"], atol=1e-6)


def test_the_original_tools_quirks(tmp_path):
    (tmp_path / "glove").write_bytes(b"the 1 2\r\nat name@domain.com 3 4\r\nat -5 .5\r\n\r\n")
    assert read_vectors(tmp_path / "glove", ["at"])["at"].tolist() == [-5, 0.5]
    (tmp_path / "bin").write_bytes(b"2 6\na " + TABLE[0].tobytes() + b"\nb " + TABLE[1].tobytes() + b"\n")
    assert (read_vectors(tmp_path / "bin", ["b"])["b"] == TABLE[1]).all()


def test_a_file_brings_its_width_and_words_that_it_lacks_are_seeded(tmp_path):
    path, words = str(write(tmp_path / "vectors")), ["runs", "zebra", "dog"]
    first, again, other = (word_vectors(path, [], words, 300, seed) for seed in (0, 0, 1))
    difference = TABLE[5] - TABLE[1]
    np.testing.assert_allclose(first[0], difference / np.linalg.norm(difference), atol=1e-3)
    assert (first == again).all()
    assert (first == other).all(1).tolist() == [True, False, True]
    np.testing.assert_allclose(np.linalg.norm(word_vectors("random", [], words, 9, 0), axis=1), 1, atol=1e-2)
    with pytest.raises(SeesayError, match="has 1 of the vocabulary's 27 words"):
        word_vectors(path, [], ["dog", *"abcdefghijklmnopqrstuvwxyz"], 300, 0)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "first line"),
        (b"A dog runs in the park\nand so on\n", "no word"),
        (b"dog 1 2 3\ncat 1 2\n", "2 numbers where 3"),
        (b"5 300\ndog \x01\x02", "ends early"),
        (gzip.compress(b"dog 1 2 3\n" * 9)[:-12], "not a whole"),
        (pickle.dumps({}), "pickle"),
    ],
)
def test_other_files_are_refused_by_their_start(tmp_path, content, message):
    (tmp_path / "vectors").write_bytes(content)
    with pytest.raises(SeesayError, match=message):
        check_word_vectors(str(tmp_path / "vectors"))


def test_a_source_that_is_no_file_is_a_usage_error():
    with pytest.raises(UsageError, match="give gensim, random"):
        check_word_vectors("glove")
