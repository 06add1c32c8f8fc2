"""Scoring snippets against phrases that people have given boxes."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch

from seesay.align.aligner import Aligner
from seesay.align.scoring import Query
from seesay.data.dataset import Example
from seesay.detectors.boxes import iou
from seesay.detectors.regions import Regions
from seesay.encoder.cached import sentence_vectors

_PHOTOS_A_BATCH = 128


class Grounding(NamedTuple):
    """An entry for each phrase, but for `snippet_words`, which has one for each snippet."""

    correct: np.ndarray
    """Whether the snippet that holds the phrase's last word has a box at IoU 0.5."""
    in_one_piece: np.ndarray
    top_box_correct: np.ndarray
    any_box_correct: np.ndarray
    snippet_words: np.ndarray


def sentence_logits(
    aligner: Aligner, sentences: Sequence[Sequence[str]], photos: Regions, use_encoder: bool = True
) -> Iterator[tuple[int, Query, np.ndarray]]:
    """For each photo's sentences in turn: the photo's number, the query, and logits (1, words, regions).

    The encoder matters only to unfamiliar words, so only they and their sentences are encoded.
    """
    encode = partial(sentence_vectors, aligner.encoder)
    for start in range(0, len(photos), _PHOTOS_A_BATCH):
        batch = slice(start, start + _PHOTOS_A_BATCH)
        owners = [start + at for at, owned in enumerate(sentences[batch]) for _ in owned]
        texts = [text for owned in sentences[batch] for text in owned]
        vectors = np.zeros((len(texts), aligner.encoder.width), np.float32)
        if use_encoder and (unfamiliar := [n for n, text in enumerate(texts) if not aligner.knows(text)]):
            vectors[unfamiliar] = encode([texts[n] for n in unfamiliar])
        keys, queries = aligner.keys(photos[batch]), aligner.read(texts, vectors)
        meanings = aligner.look_up(queries, encode) if use_encoder else [None] * len(queries)
        for row, query, own in zip(owners, queries, meanings, strict=True):
            yield row, query, aligner.region_logits(query, photos[row : row + 1], keys[row - start][None], own)


def ground(aligner: Aligner, examples: Sequence[Example], photos: Regions, betas: Sequence[float]) -> list[Grounding]:
    """The outcome with each of `betas`."""
    grounded = [sentence for example in examples for sentence in example.grounded]
    texts = [[sentence.text for sentence in example.grounded] for example in examples]
    phrases: list[list[tuple[bool, bool, bool, bool]]] = [[] for _ in betas]
    lengths: list[list[int]] = [[] for _ in betas]
    for sentence, (row, query, logits) in zip(grounded, sentence_logits(aligner, texts, photos), strict=True):
        wanted = torch.tensor([phrase.box for phrase in sentence.phrases]).view(-1, 1, 4)
        fitting = (iou(wanted, torch.tensor(photos["boxes"][row])) >= 0.5).tolist()
        for at, beta in enumerate(betas):
            (spans,) = aligner.spans(query, logits, beta)
            lengths[at] += [sum(s.start <= word.start < s.end for word in query.words) for s in spans]
            for phrase, fits in zip(sentence.phrases, fitting, strict=True):
                last = next(span for span in spans if span.end >= phrase.end)
                phrases[at].append((fits[last.region], last.start <= phrase.start, fits[1], any(fits)))
    return [
        Grounding(*np.array(outcomes).T, np.array(words))  # type: ignore[call-arg]
        for outcomes, words in zip(phrases, lengths, strict=True)
    ]
