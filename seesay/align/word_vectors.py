"""word2vec, and the features that the RNN reads for a word."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from seesay.encoder.base import Encoder
from seesay.locations import cache_folder, replacing
from seesay.runtime.network import fingerprint


class WordFeatures:
    """A word's word2vec vector (zeros if it has none), then the encoder's, which exists for any word."""

    def __init__(self, vocabulary: Sequence[str], vectors: np.ndarray, encoder: Encoder) -> None:
        self.vocabulary, self.vectors, self._encoder = vocabulary, vectors, encoder

    @cached_property
    def rows(self) -> dict[str, int]:
        return {word: row for row, word in enumerate(self.vocabulary)}

    def __call__(self, words: Sequence[str]) -> np.ndarray:
        rows = np.array([self.rows.get(word, -1) for word in words])
        halves = self.vectors[rows] * (rows >= 0)[:, None], self._encoder.embed_words(words)
        return np.concatenate([half.astype(np.float32) * half.shape[1] ** 0.5 for half in halves], 1)


def train_word2vec(sentences: list[list[str]], vocabulary: list[str], width: int, seed: int) -> np.ndarray:
    """A centred unit vector for each word of `vocabulary`, in half precision as a model stores them."""
    path = cache_folder() / "features" / f"word2vec-{fingerprint(sentences, vocabulary, width, seed)}.npy"
    if not path.exists():
        from gensim.models import Word2Vec

        words_to_read = 12_000_000
        epochs = min(30, max(2, round(words_to_read / sum(map(len, sentences)))))
        # One worker, because more do not repeat exactly.
        model = Word2Vec(sentences, vector_size=width, sg=1, window=4, min_count=1, epochs=epochs, workers=1, seed=seed)
        vectors = model.wv[vocabulary] - model.wv[vocabulary].mean(0)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9
        with replacing(path) as scratch:
            np.save(scratch, vectors.astype(np.float16))
    return np.load(path)
