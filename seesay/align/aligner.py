"""A trained aligner at work: sentences to queries, and a query's words to a photo's regions."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

import numpy as np

from seesay.align.scoring import Blend, Query, Rating, Score, word_products
from seesay.align.snippets import Span, cut_into_spans
from seesay.align.word_vectors import WordFeatures
from seesay.data.words import find_words, split_words
from seesay.detectors.regions import Regions, pixel_box, region_record, to_code_space
from seesay.encoder.base import Encoder
from seesay.parts import Part
from seesay.results import Snippet
from seesay.runtime.batches import in_batches, in_slices
from seesay.runtime.network import Blueprint, Network, fingerprint, load_network, to_numpy
from seesay.runtime.threads import small_products_on_one_thread

if TYPE_CHECKING:
    from torch import nn

    from seesay.align.sides import Networks

_SENTENCES_A_BATCH = 512
_PHOTOS_A_BATCH = 128
_MOST_WORDS_LOOKED_UP = 8
_UNFAMILIAR_WORD_SHARPNESS = 50.0
"""Turns the encoder's cosines into logits for a word that the RNN knows little about."""

Encode = Callable[[Sequence[str]], np.ndarray]


class Aligner:
    def __init__(self, part: Part, encoder: Encoder) -> None:
        self.part, self.encoder = part, encoder
        self.blend = Blend.from_config(part.config["blend"])
        self.beta: float = part.config["beta"]
        self.is_paper: bool = part.config["networks"].get("kind") == "paper"
        self.word_features = WordFeatures(
            part.config["vocabulary"].split(), part.arrays["word2vec"], None if self.is_paper else encoder
        )
        self.read_again = lru_cache(4)(lambda sentences: self.read(sentences))
        """`read`, for a tuple that is likely to come again, such as labels matched with one photo after another."""

    def read(self, sentences: Sequence[str], sentence_vectors: np.ndarray | None = None) -> list[Query]:
        """`sentence_vectors` are the encoder's, for a caller that has them already."""
        if sentence_vectors is None:
            sentence_vectors = self.encoder.encode_sentences(sentences)
        with small_products_on_one_thread(self.encoder.device):
            return self._read(sentences, sentence_vectors)

    def _read(self, sentences: Sequence[str], sentence_vectors: np.ndarray) -> list[Query]:
        words, for_codes = [find_words(sentence) for sentence in sentences], to_code_space(sentence_vectors)
        by_length = defaultdict(list)
        for row, found in enumerate(words):
            by_length[len(found), row // _SENTENCES_A_BATCH].append(row)

        queries = {}
        for (length, _), rows in by_length.items():
            texts = [word.text for row in rows for word in words[row]]
            features = self.word_features(texts).reshape(len(rows), length, -1)
            familiar = self._familiar(texts).reshape(len(rows), length)
            arrays = map(to_numpy, self._sentence_side(features, sentence_vectors[rows]))
            for row, *own in zip(rows, familiar, *arrays, strict=True):
                queries[row] = Query(sentences[row], words[row], for_codes[row], *own)
        return [queries[row] for row in range(len(sentences))]

    def knows(self, sentence: str) -> bool:
        return bool(self._familiar(split_words(sentence)).all())

    def traits(self, codes: np.ndarray) -> np.ndarray:
        """(photos, traits): what scoring needs of each photo besides its codes. Worth keeping between queries."""
        return _for_photos(self._photo_traits, codes)

    def keys(self, photos: Regions) -> np.ndarray:
        return _for_photos(self._region_keys, photos["codes"], photos["boxes"], photos["scores"])

    def rate(self, queries: Sequence[Query], codes: np.ndarray, score: Score = "blend") -> Rating:
        return self.blend.rate(queries, codes, self.traits(codes), score)

    def look_up(self, queries: Sequence[Query], encode: Encode | None = None) -> list[np.ndarray]:
        """For each query, the encoder's own vector of each word that the RNN does not know, for `region_logits`.

        It costs a pass of the encoder a word, so past the first few the sentence's vector stands in.
        """
        places = [np.flatnonzero(~q.familiar)[: _MOST_WORDS_LOOKED_UP * (len(q.words) > 1)] for q in queries]
        texts = list(dict.fromkeys(q.words[at].text for q, own in zip(queries, places, strict=True) for at in own))
        # One sentence's words go singly, as it did: a batch would make the CPU's runtime load the tower again.
        batches = in_batches(texts, 1 if len(queries) == 1 else _SENTENCES_A_BATCH)
        encoded = [row for batch in batches for row in to_code_space((encode or self.encoder.encode_sentences)(batch))]
        vectors, meanings = dict(zip(texts, encoded, strict=True)), []
        for query, own in zip(queries, places, strict=True):
            meanings.append(np.tile(query.sentence_vector, (len(query.words), 1)))
            for at in own:
                meanings[-1][at] = vectors[query.words[at].text]
        return meanings

    def region_logits(
        self, query: Query, photos: Regions, keys: np.ndarray, meanings: np.ndarray | None = None
    ) -> np.ndarray:
        """(photos, words, regions): how much each word is about each region."""
        codes = photos["codes"].astype(np.float32)
        products = word_products(codes @ query.word_vectors.T, query.word_offsets, keys[..., -1])
        logits = products * query.sharpness[:, 0] + keys[..., :-1] @ query.pointers.T
        if (unknown := ~query.familiar).any():
            vectors = query.sentence_vector[None] if meanings is None else meanings[unknown]
            logits[..., unknown] += _UNFAMILIAR_WORD_SHARPNESS * (codes @ vectors.T)
        return logits.transpose(0, 2, 1)

    def snippets(
        self,
        query: Query,
        photos: Regions,
        keys: np.ndarray,
        beta: float | None = None,
        meanings: np.ndarray | None = None,
    ) -> list[list[Snippet]]:
        logits = self.region_logits(query, photos, keys, meanings)
        return [
            [Snippet(query.text[s.start : s.end], s.start, s.end, pixel_box(photo, s.region), s.score) for s in spans]
            for photo, spans in zip(photos, self.spans(query, logits, beta), strict=True)
        ]

    def spans(self, query: Query, logits: np.ndarray, beta: float | None = None) -> list[list[Span]]:
        return cut_into_spans(query.text, query.words, logits, self.beta if beta is None else beta, self.is_paper)

    def networks(self) -> Networks:
        from seesay.align.sides import Networks

        return self.part.load_into(Networks.of_shape(self.part.config["networks"]))

    def _familiar(self, words: Sequence[str]) -> np.ndarray:
        # With no text encoder there is nothing to fall back on, so the aligner never fades.
        count = self.part.config["familiar_words"]
        rows = self.word_features.rows
        return np.array([rows.get(word, count) < count or not self.encoder.reads_text for word in words])

    @cached_property
    def _sentence_side(self) -> Network:
        def example() -> tuple[np.ndarray, ...]:
            return self.word_features(["a", "b", "c"])[None], np.zeros((1, self.encoder.width), np.float32)

        return self._load("word-reader", "SentenceSide", example, (0,))

    @cached_property
    def _photo_traits(self) -> Network:
        return self._load("photo-reader", "PhotoTraits", lambda: self._example_photos()[:1], (0,))

    @cached_property
    def _region_keys(self) -> Network:
        return self._load("region-reader", "RegionKeys", self._example_photos, (0, 1, 2))

    def _example_photos(self) -> tuple[np.ndarray, ...]:
        photos = np.zeros((1, 3), region_record(self.encoder.width))
        return tuple(photos[name].copy() for name in ("codes", "boxes", "scores"))

    def _load(
        self, name: str, side: str, example: Callable[[], tuple[np.ndarray, ...]], ragged_inputs: tuple[int, ...]
    ) -> Network:
        def build(_: bool) -> tuple[nn.Module, tuple[np.ndarray, ...]]:
            from seesay.align import sides

            return getattr(sides, side)(self.networks()), example()

        key = fingerprint(self.part.config["networks"], self.part.weights_hash)
        return load_network(Blueprint(name, key, build, ragged_inputs=ragged_inputs), self.encoder.device)


def _for_photos(network: Network, *fields: np.ndarray) -> np.ndarray:
    batches = zip(*(in_slices(field, _PHOTOS_A_BATCH) for field in fields), strict=True)
    return np.concatenate([to_numpy(network(*(part[None].copy() for part in batch))[0])[0] for batch in batches])
