"""Word vectors, trained, random or from a file, and the features that the RNN reads for a word."""

import logging
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from seesay.align.vector_files import check_vector_file, read_vectors
from seesay.encoder.base import Encoder
from seesay.errors import SeesayError, UsageError
from seesay.locations import as_path, cache_folder, replacing
from seesay.runtime.network import fingerprint

log = logging.getLogger(__name__)

_LEAST_SHARE_IN_A_FILE = 0.1


class WordFeatures:
    """A word's word2vec vector (zeros if it has none), then any `encoder`'s, which exists for every word."""

    def __init__(self, vocabulary: Sequence[str], vectors: np.ndarray, encoder: Encoder | None) -> None:
        self.vocabulary, self.vectors, self._encoder = vocabulary, vectors, encoder

    @cached_property
    def rows(self) -> dict[str, int]:
        return {word: row for row, word in enumerate(self.vocabulary)}

    def __call__(self, words: Sequence[str]) -> np.ndarray:
        rows = np.array([self.rows.get(word, -1) for word in words])
        halves = [self.vectors[rows] * (rows >= 0)[:, None]]
        if self._encoder:
            halves.append(self._encoder.embed_words(words))
        return np.concatenate([half.astype(np.float32) * half.shape[1] ** 0.5 for half in halves], 1)


def check_word_vectors(source: str) -> None:
    """Quick, whatever the file's size."""
    if source in ("gensim", "random"):
        return
    if not as_path(source).is_file():
        raise UsageError(f"word_vectors={source}: give gensim, random, or a word2vec, GloVe or fastText file")
    check_vector_file(as_path(source))


def word_vectors(source: str, sentences: list[list[str]], vocabulary: list[str], width: int, seed: int) -> np.ndarray:
    """A centred unit vector for each word of `vocabulary`, in half precision as a model stores them.

    `source` is gensim, which trains on `sentences`, or random, or a file, which has a width of its own. A checkpoint
    that depends on the file's content can be named after the result.
    """
    check_word_vectors(source)
    if source == "gensim":
        return _train_word2vec(sentences, vocabulary, width, seed)
    found = {} if source == "random" else _from_file(source, vocabulary)
    known = _centred_units(np.stack(list(found.values()))) if found else np.empty((0, width), np.float16)
    vectors = _centred_units(np.random.default_rng(seed).standard_normal((len(vocabulary), known.shape[1])))
    vectors[[word in found for word in vocabulary]] = known
    return vectors


def _from_file(source: str, vocabulary: list[str]) -> dict[str, np.ndarray]:
    found = read_vectors(as_path(source), vocabulary)
    share = f"{source} has {len(found)} of the vocabulary's {len(vocabulary)} words"
    if len(found) < _LEAST_SHARE_IN_A_FILE * len(vocabulary):
        raise SeesayError(f"{share}; is it in another language?")
    log.info("%s.", share)
    return {word: found[word] for word in vocabulary if word in found}


def _train_word2vec(sentences: list[list[str]], vocabulary: list[str], width: int, seed: int) -> np.ndarray:
    path = cache_folder() / "features" / f"word2vec-{fingerprint(sentences, vocabulary, width, seed)}.npy"
    if not path.exists():
        from gensim.models import Word2Vec

        log.info("Training word2vec on %d sentences.", len(sentences))
        words_to_read = 12_000_000
        epochs = min(30, max(2, round(words_to_read / sum(map(len, sentences)))))
        # One worker, because more do not repeat exactly.
        model = Word2Vec(sentences, vector_size=width, sg=1, window=4, min_count=1, epochs=epochs, workers=1, seed=seed)
        with replacing(path) as scratch:
            np.save(scratch, _centred_units(model.wv[vocabulary]))
    return np.load(path)


def _centred_units(vectors: np.ndarray) -> np.ndarray:
    centred = vectors - vectors.mean(0)
    return (centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-9)).astype(np.float16)
