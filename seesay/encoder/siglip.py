"""SigLIP 2 from its published files. Only the tower in use is loaded, and torch only to build it."""

from __future__ import annotations

import json
import logging
import math
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from safetensors import safe_open

from seesay.encoder.download import pretrained_folder
from seesay.errors import SeesayError
from seesay.runtime.network import Array, Blueprint, Network, fingerprint, load_network, to_numpy

if TYPE_CHECKING:
    from sentencepiece import SentencePieceProcessor
    from torch import Tensor, nn

log = logging.getLogger(__name__)

_FILES = ("config.json", "tokenizer.model", "model.safetensors")
_TOKEN_TABLE = "text_model.embeddings.token_embedding.weight"
_END_TOKEN = 1
_SENTENCES_A_BATCH = 256


class SiglipEncoder:
    reads_text = True

    def __init__(self, name: str, device: str, revision: str | None = None) -> None:
        self.name, self.device = name, device
        self.folder = pretrained_folder(name, _FILES, revision)
        self._config = json.loads((self.folder / "config.json").read_bytes())
        if self._config.get("model_type") != "siglip":
            raise SeesayError(f"{name} is not an encoder that seesay knows; use SigLIP 2, timm/ or torchvision/")
        self._file = safe_open(self.folder / "model.safetensors", "numpy")
        patches, self.width = self._shape("vision_model.embeddings.position_embedding.weight")
        self.grid = math.isqrt(patches)
        self.side = self.grid * self._shape("vision_model.embeddings.patch_embedding.weight")[-1]
        self._length = self._shape("text_model.embeddings.position_embedding.weight")[0]

    @cached_property
    def fingerprint(self) -> str:
        # Hashing 1.5 GB would take longer than a search. Any training moves the biases, which are small.
        biases = sorted(name for name in self._file.keys() if name.endswith("bias"))  # noqa: SIM118
        probe = self._file.get_tensor("vision_model.head.probe").tobytes()
        return fingerprint("siglip", self.side, probe, *(self._file.get_tensor(n).tobytes() for n in biases))

    def encode_pixels(self, pixels: Array) -> Array:
        return self._vision(pixels)[0]

    def pooling_head(self) -> nn.Module:
        from seesay.encoder.towers import PoolingHead

        return PoolingHead(self._weights("vision_model.", "head."), self._heads("vision"))

    def encode_sentences(self, sentences: Sequence[str]) -> np.ndarray:
        vectors = np.empty((len(sentences), self.width), np.float32)
        for start in range(0, len(sentences), _SENTENCES_A_BATCH):
            batch = slice(start, start + _SENTENCES_A_BATCH)
            vectors[batch] = to_numpy(self._text(self.embed_tokens(self.tokenise(sentences[batch])))[0])
        return vectors

    def embed_words(self, words: Sequence[str]) -> np.ndarray:
        pieces = [self._tokenizer.encode(f" {word}".encode(errors="replace")) or [0] for word in words]
        rows = self.embed_tokens(np.concatenate(pieces))
        sums = np.add.reduceat(rows, np.cumsum([0, *map(len, pieces[:-1])]))
        return sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-12)

    def tokenise(self, sentences: Sequence[str]) -> np.ndarray:
        ids = np.zeros((len(sentences), self._length), np.int64)
        for row, sentence in enumerate(sentences):
            pieces = self._tokenizer.encode(sentence.lower().encode(errors="replace"))
            if len(pieces) >= self._length:
                log.warning("The encoder reads only the first %d tokens of %.40r...", self._length - 1, sentence)
            pieces = [*pieces[: self._length - 1], _END_TOKEN]
            ids[row, : len(pieces)] = pieces
        return ids

    def embed_tokens(self, ids: np.ndarray) -> np.ndarray:
        """Reads only the rows that it needs from a table that is half of the download."""
        table = self._file.get_slice(_TOKEN_TABLE)
        distinct, where = np.unique(ids, return_inverse=True)
        rows = np.concatenate([table[token : token + 1] for token in distinct.tolist()])
        return rows.astype(np.float32, copy=False)[where.reshape(ids.shape)]

    @cached_property
    def _tokenizer(self) -> SentencePieceProcessor:
        from sentencepiece import SentencePieceProcessor

        return SentencePieceProcessor(model_proto=(self.folder / "tokenizer.model").read_bytes())

    @cached_property
    def _vision(self) -> Network:
        def build(int8: bool) -> tuple[nn.Module, tuple[np.ndarray, ...]]:
            from seesay.encoder.towers import VisionTower

            tower = VisionTower(self._weights("vision_model."), self._heads("vision"), int8)
            return tower, (np.zeros((1, self.side, self.side, 3), np.uint8),)

        return load_network(Blueprint("photo-encoder", self.fingerprint, build, bfloat16=True), self.device)

    @cached_property
    def _text(self) -> Network:
        def build(int8: bool) -> tuple[nn.Module, tuple[np.ndarray, ...]]:
            from seesay.encoder.towers import TextTower

            tower = TextTower(self._weights("text_model."), self._heads("text"), int8)
            return tower, (np.zeros((1, self._length, self._shape(_TOKEN_TABLE)[1]), np.float32),)

        return load_network(Blueprint("text-encoder", self.fingerprint, build, bfloat16=True), self.device)

    def _weights(self, tower: str, part: str = "") -> dict[str, Tensor]:
        with safe_open(self.folder / "model.safetensors", "pt") as file:
            names = [name for name in file.keys() if name.startswith(tower + part)]  # noqa: SIM118
            return {n.removeprefix(tower): file.get_tensor(n).float() for n in names if n != _TOKEN_TABLE}

    def _heads(self, tower: str) -> int:
        return self._config.get(f"{tower}_config", {}).get("num_attention_heads", 12)

    def _shape(self, name: str) -> list[int]:
        return self._file.get_slice(name).get_shape()
