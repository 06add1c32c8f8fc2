"""The encoder's outputs for a data set, computed once for all training and evaluation."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from seesay.data.cache import CachedRows, FeatureCache
from seesay.data.photos import read_photo, squash
from seesay.encoder.base import Encoder
from seesay.runtime.device import PLAIN_CPU, core_count
from seesay.runtime.network import to_numpy


class PatchTokens(CachedRows):
    """The patch tokens of some photos."""

    def __init__(self, encoder: Encoder, paths: Sequence[Path]) -> None:
        def pixels(path: Path) -> np.ndarray:
            return squash(read_photo(path, encoder.side), encoder.side)

        def encode(batch: list[Path]) -> np.ndarray:
            with ThreadPoolExecutor(core_count()) as readers:
                return to_numpy(encoder.encode_pixels(np.stack(list(readers.map(pixels, batch)))))

        record = np.dtype((np.float16, (encoder.grid**2, encoder.width)))
        cache = FeatureCache("patches", cache_key(encoder.fingerprint, encoder.device), record)
        super().__init__(cache, cache.fill(paths, encode))


def sentence_vectors(encoder: Encoder, sentences: Sequence[str]) -> np.ndarray:
    record = np.dtype((np.float32, (encoder.width,)))
    cache = FeatureCache("sentences", cache_key(encoder.fingerprint, encoder.device), record)
    return cache.read(cache.fill(sentences, encoder.encode_sentences, batch_size=256))


def cache_key(fingerprint: str, device: str) -> str:
    """Every device shares one cache, but for the plain path, whose only use is to be compared with them."""
    return f"{fingerprint}-float32" if device == PLAIN_CPU else fingerprint
