"""A trained aligner at work: sentences to queries, and a query's words to a photo's regions."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from seesay.align.scoring import Blend, Query
from seesay.align.snippets import cut_into_spans
from seesay.align.word_vectors import WordFeatures
from seesay.data.words import find_words, split_words
from seesay.detectors.regions import REGIONS, Regions, decode_vectors, pixel_box, to_code_space
from seesay.encoder.base import Encoder
from seesay.parts import Part
from seesay.results import Snippet
from seesay.runtime.network import Blueprint, Network, fingerprint, load_network, to_numpy
from seesay.runtime.threads import small_products_on_one_thread

if TYPE_CHECKING:
    from torch import nn

    from seesay.align.network import AlignerNetwork

_SENTENCES_A_BATCH = 512
_UNFAMILIAR_WORD_SHARPNESS = 50.0
"""Turns the encoder's cosines into logits for a word that the RNN knows little about."""


class Aligner:
    def __init__(self, part: Part, encoder: Encoder) -> None:
        self.part, self.encoder = part, encoder
        self.blend = Blend(**part.config["blend"])
        self.beta: float = part.config["beta"]
        self.word_features = WordFeatures(part.config["vocabulary"].split(), part.arrays["word2vec"], encoder)

    def read(self, sentences: Sequence[str], sentence_vectors: np.ndarray | None = None) -> list[Query]:
        """`sentence_vectors` are the encoder's, for a caller that has them already."""
        if sentence_vectors is None:
            sentence_vectors = self.encoder.encode_sentences(sentences)
        with small_products_on_one_thread(self.encoder.device):
            return self._read(sentences, to_code_space(sentence_vectors))

    def _read(self, sentences: Sequence[str], sentence_vectors: np.ndarray) -> list[Query]:
        words = [find_words(sentence) for sentence in sentences]
        by_length = defaultdict(list)
        for row, found in enumerate(words):
            by_length[len(found), row // _SENTENCES_A_BATCH].append(row)

        queries = {}
        for (length, _), rows in by_length.items():
            texts = [word.text for row in rows for word in words[row]]
            features = self.word_features(texts).reshape(len(rows), length, -1)
            vectors, offsets, pointers = map(to_numpy, self._sentence_side(features))
            vectors, familiar = to_code_space(vectors), self._familiar(texts).reshape(len(rows), length)
            for at, row in enumerate(rows):
                queries[row] = Query(
                    sentences[row],
                    words[row],
                    sentence_vectors[row],
                    vectors[at],
                    float(offsets[at].sum()),
                    pointers[at],
                    familiar[at],
                )
        return [queries[row] for row in range(len(sentences))]

    def knows(self, sentence: str) -> bool:
        return bool(self._familiar(split_words(sentence)).all())

    def keys(self, photos: Regions) -> np.ndarray:
        boxes, scores = np.ascontiguousarray(photos["boxes"]), np.ascontiguousarray(photos["scores"])
        return to_numpy(self._region_side(decode_vectors(photos["codes"]), boxes, scores)[0])

    def region_logits(self, query: Query, photos: Regions, keys: np.ndarray) -> np.ndarray:
        """(photos, words, regions): how much each word is about each region."""
        vectors = query.word_vectors + np.outer(~query.familiar, _UNFAMILIAR_WORD_SHARPNESS * query.sentence_vector)
        return (photos["codes"].astype(np.float32) @ vectors.T + keys @ query.pointers.T).transpose(0, 2, 1)

    def snippets(
        self, query: Query, photos: Regions, keys: np.ndarray, beta: float | None = None
    ) -> list[list[Snippet]]:
        beta = self.beta if beta is None else beta
        logits = self.region_logits(query, photos, keys)
        return [
            [Snippet(query.text[s.start : s.end], s.start, s.end, pixel_box(photo, s.region), s.score) for s in spans]
            for photo, spans in zip(photos, cut_into_spans(query.text, query.words, logits, beta), strict=True)
        ]

    def network(self) -> AlignerNetwork:
        from seesay.align.network import AlignerNetwork

        return self.part.load_into(AlignerNetwork(**self.part.config["network"]))

    def _familiar(self, words: Sequence[str]) -> np.ndarray:
        # With no text encoder there is nothing to fall back on, so the aligner never fades.
        count = self.part.config["familiar_words"]
        rows = self.word_features.rows
        return np.array([rows.get(word, count) < count or not self.encoder.reads_text for word in words])

    @cached_property
    def _sentence_side(self) -> Network:
        def build(_: bool) -> tuple[nn.Module, tuple[np.ndarray, ...]]:
            from seesay.align.network import SentenceSide

            return SentenceSide(self.network()), (self.word_features(["a", "b", "c"])[None],)

        return self._load("word-reader", build, ragged_inputs=(0,))

    @cached_property
    def _region_side(self) -> Network:
        def build(_: bool) -> tuple[nn.Module, tuple[np.ndarray, ...]]:
            from seesay.align.network import RegionSide

            shapes = (1, REGIONS, self.encoder.width), (1, REGIONS, 4), (1, REGIONS)
            return RegionSide(self.network()), tuple(np.zeros(shape, np.float32) for shape in shapes)

        return self._load("region-reader", build)

    def _load(self, name: str, build: Callable, ragged_inputs: tuple[int, ...] = ()) -> Network:
        key = fingerprint(self.part.config["network"], self.part.weights_hash)
        return load_network(Blueprint(name, key, build, ragged_inputs=ragged_inputs), self.encoder.device)
