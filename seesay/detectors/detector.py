"""The encoder, a source of boxes and the pooling between them: photos in, region records out."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np

from seesay.data.dataset import Box, fractional_box
from seesay.detectors.grid import grid_boxes
from seesay.detectors.regions import BOXES, Regions, encode_vectors, region_record
from seesay.encoder.base import Encoder
from seesay.errors import PhotoError
from seesay.parts import Part
from seesay.runtime.device import core_count
from seesay.runtime.network import Array, Blueprint, Network, load_network, to_numpy
from seesay.runtime.threads import small_products_on_one_thread

if TYPE_CHECKING:
    from torch import nn

    from seesay.data.photos import Photo


class Proposer(Protocol):
    def __call__(self, photos: Sequence[Photo], tokens: Array) -> tuple[Array, Array]:
        """Boxes (photos, 19, 4) as fractions and scores (photos, 19), best first."""


class HeadProposer:
    def __init__(self, part: Part, encoder: Encoder) -> None:
        def build(_: bool) -> tuple[nn.Module, tuple[np.ndarray, ...]]:
            from seesay.detectors.head import ProposalHead

            return part.load_into(ProposalHead(**part.config["network"])), (_example_tokens(encoder),)

        self._network = load_network(Blueprint("box-finder", part.fingerprint, build), encoder.device)

    def __call__(self, photos: Sequence[Photo], tokens: Array) -> tuple[Array, Array]:
        boxes, scores = self._network(tokens)
        return boxes, scores


class Detector:
    def __init__(self, part: Part, encoder: Encoder) -> None:
        self.part, self.encoder = part, encoder
        self.fingerprint = part.fingerprint
        self.record = region_record(encoder.width)
        self.batch_size = 128 if encoder.device.startswith("cuda") else min(8 * core_count(), 128)

    def detect(self, paths: Iterable[Path]) -> Iterator[np.void | PhotoError]:
        """A record or an error for each path, in order. The next batch is read while this one is encoded."""
        remaining = iter(paths)
        readers = ThreadPoolExecutor(core_count())
        reading: deque[Future[tuple[Photo, np.ndarray] | PhotoError]] = deque()
        try:
            while True:
                wanted = islice(remaining, 2 * self.batch_size - len(reading))
                reading.extend(readers.submit(self._read_or_error, path) for path in wanted)
                batch = [reading.popleft().result() for _ in range(min(self.batch_size, len(reading)))]
                if not batch:
                    return
                records = iter(self._encode([read for read in batch if not isinstance(read, PhotoError)]))
                yield from (read if isinstance(read, PhotoError) else next(records) for read in batch)
        finally:
            readers.shutdown(cancel_futures=True)

    def detect_with_box(self, paths: Iterable[Path], pixel_box: Sequence[float]) -> Iterator[np.void | PhotoError]:
        """As `detect`, with the given box in the place of each photo's last one, at its best one's score."""
        for path in paths:
            if isinstance(read := self._read_or_error(path), PhotoError):
                yield read
                continue
            photo, pixels = read
            if not (box := fractional_box(pixel_box, *photo.size)):
                yield PhotoError(f"{path}: the box lies outside its {photo.size[0]} x {photo.size[1]} pixels")
                continue
            tokens = self.encoder.encode_pixels(pixels[None])
            yield self.with_box(self.from_tokens([photo], tokens)[0], tokens, box)

    def with_box(self, photo: np.void, tokens: Array, box: Box) -> np.void:
        """`tokens` are the photo's own, as a batch of one."""
        boxes, scores = photo["boxes"][None, 1:].copy(), photo["scores"][None, 1:].copy()
        boxes[0, -1], scores[0, -1] = box, scores[0, 0]
        return self._pool([photo["size"]], tokens, boxes, scores)[0]

    def from_tokens(self, photos: Sequence[Photo], tokens: Array) -> Regions:
        return self._pool([photo.size for photo in photos], tokens, *self._proposer(photos, tokens))

    def read(self, path: Path) -> tuple[Photo, np.ndarray]:
        from seesay.data.photos import read_photo, squash

        photo = read_photo(path, max(self.encoder.side, self.part.config.get("side", 0)))
        return photo, squash(photo, self.encoder.side)

    def _read_or_error(self, path: Path) -> tuple[Photo, np.ndarray] | PhotoError:
        try:
            return self.read(path)
        except PhotoError as error:
            return error

    def _encode(self, batch: Sequence[tuple[Photo, np.ndarray]]) -> Regions:
        if not batch:
            return np.empty(0, self.record)
        photos, pixels = zip(*batch, strict=True)
        return self.from_tokens(photos, self.encoder.encode_pixels(np.stack(pixels)))

    def _pool(self, sizes: Sequence[Sequence[int]], tokens: Array, boxes: Array, scores: Array) -> Regions:
        regions = np.empty(len(sizes), self.record)
        with small_products_on_one_thread(self.encoder.device):
            regions["codes"] = encode_vectors(to_numpy(self._pooling(tokens, boxes)[0]))
        regions["boxes"][:, 0], regions["boxes"][:, 1:] = (0, 0, 1, 1), to_numpy(boxes)
        regions["scores"][:, 0], regions["scores"][:, 1:] = 1, to_numpy(scores)
        regions["size"] = sizes
        return regions

    @cached_property
    def _proposer(self) -> Proposer:
        config = self.part.config
        if config["kind"] == "head":
            return HeadProposer(self.part, self.encoder)
        if config["kind"] == "grid":
            return grid_boxes
        from seesay.detectors.detr import DetrProposer

        return DetrProposer(config["name"], config["side"], config["overlap"], self.encoder.device)

    @cached_property
    def _pooling(self) -> Network:
        def build(_: bool) -> tuple[nn.Module, tuple[np.ndarray, ...]]:
            from seesay.detectors.pooling import RegionPooling

            example = _example_tokens(self.encoder), np.zeros((1, BOXES, 4), np.float32)
            return RegionPooling(self.encoder.pooling_head(), self.encoder.grid), example

        return load_network(Blueprint("region-pooling", self.encoder.fingerprint, build), self.encoder.device)


def _example_tokens(encoder: Encoder) -> np.ndarray:
    return np.zeros((1, encoder.grid**2, encoder.width), np.float32)
