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
from seesay.detectors.libraries import LIBRARY_KINDS, object_finder
from seesay.detectors.regions import BOXES, Regions, encode_vectors, region_record
from seesay.encoder.base import Encoder
from seesay.errors import PhotoError, SeesayError, UsageError
from seesay.parts import Part
from seesay.runtime.device import core_count
from seesay.runtime.network import Array, Blueprint, Network, load_network, to_numpy
from seesay.runtime.threads import small_products_on_one_thread

if TYPE_CHECKING:
    from torch import nn

    from seesay.data.photos import Photo

_DETAIL_FOR_CROPS = 4
"""A box a quarter of the photo across still fills the encoder's input."""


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
        self.crops = part.config.get("regions") == "crops"
        self.needs_only_tokens = part.config["kind"] in ("head", "grid") and not self.crops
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
                records = iter(self.encode([read for read in batch if not isinstance(read, PhotoError)]))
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
            boxes, scores = _ending_with(box, *self._proposer([photo], tokens))
            yield self._records([photo.size], self._vectors([photo], tokens, boxes), boxes, scores)[0]

    def with_box(self, photo: np.void, tokens: Array, box: Box) -> np.void:
        """For pooled regions. `tokens` are the photo's own, as a batch of one."""
        if self.crops:
            raise UsageError("a detector that crops needs the photo itself: use detect_with_box")
        boxes, scores = _ending_with(box, photo["boxes"][None, 1:], photo["scores"][None, 1:])
        return self._records([photo["size"]], self._pool(tokens, boxes), boxes, scores)[0]

    def encode(self, batch: Sequence[tuple[Photo, np.ndarray]]) -> Regions:
        """The records of what `read` gave."""
        if not batch:
            return np.empty(0, self.record)
        photos, pixels = zip(*batch, strict=True)
        return self.from_tokens(photos, self.encoder.encode_pixels(np.stack(pixels)))

    def from_tokens(self, photos: Sequence[Photo], tokens: Array) -> Regions:
        boxes, scores = self._proposer(photos, tokens)
        return self._records([photo.size for photo in photos], self._vectors(photos, tokens, boxes), boxes, scores)

    def from_sizes(self, sizes: Sequence[tuple[int, int]], tokens: Array) -> Regions:
        """For a detector that `needs_only_tokens`."""
        boxes, scores = self._proposer((), tokens)
        return self._records(sizes, self._pool(tokens, boxes), boxes, scores)

    def read(self, path: Path) -> tuple[Photo, np.ndarray]:
        from seesay.data.photos import read_photo, squash

        for_the_encoder = self.encoder.side * (_DETAIL_FOR_CROPS if self.crops else 1)
        photo = read_photo(path, max(for_the_encoder, self.part.config.get("side", 0)))
        return photo, squash(photo, self.encoder.side)

    def _read_or_error(self, path: Path) -> tuple[Photo, np.ndarray] | PhotoError:
        try:
            return self.read(path)
        except PhotoError as error:
            return error

    def _vectors(self, photos: Sequence[Photo], tokens: Array, boxes: Array) -> np.ndarray:
        vectors = self._pool(tokens, boxes)
        if not self.crops:
            return vectors
        from seesay.detectors.crops import cut_out

        unused_boxes = np.zeros((BOXES, BOXES, 4), np.float32)
        cropped = (cut_out(*each, self.encoder.side) for each in zip(photos, to_numpy(boxes), strict=True))
        as_whole_photos = [self._pool(self.encoder.encode_pixels(crops), unused_boxes)[:, 0] for crops in cropped]
        return np.concatenate([vectors[:, :1], as_whole_photos], 1)

    def _pool(self, tokens: Array, boxes: Array) -> np.ndarray:
        return to_numpy(self._pooling(tokens, boxes)[0])

    def _records(self, sizes: Sequence[Sequence[int]], vectors: np.ndarray, boxes: Array, scores: Array) -> Regions:
        regions = np.empty(len(sizes), self.record)
        with small_products_on_one_thread(self.encoder.device):
            regions["codes"] = encode_vectors(vectors)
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
        if config["kind"] == "detr":
            from seesay.detectors.detr import DetrProposer

            return DetrProposer(config["name"], config["side"], config["overlap"], self.encoder.device)
        if config["kind"] not in LIBRARY_KINDS:
            raise SeesayError(f"this model's detector is of an unknown kind, {config['kind']!r}; upgrade seesay")
        from seesay.detectors.objects import ObjectProposer

        find = object_finder(config["kind"], config, self.part.arrays, self.encoder.device)
        return ObjectProposer(find, config["overlap"])

    @cached_property
    def _pooling(self) -> Network:
        def build(_: bool) -> tuple[nn.Module, tuple[np.ndarray, ...]]:
            from seesay.detectors.pooling import RegionPooling

            example = _example_tokens(self.encoder), np.zeros((1, BOXES, 4), np.float32)
            return RegionPooling(self.encoder.pooling_head(), self.encoder.grid), example

        return load_network(Blueprint("region-pooling", self.encoder.fingerprint, build), self.encoder.device)


def _ending_with(box: Box, boxes: Array, scores: Array) -> tuple[np.ndarray, np.ndarray]:
    boxes, scores = to_numpy(boxes).copy(), to_numpy(scores).copy()
    boxes[0, -1], scores[0, -1] = box, scores[0, 0]
    return boxes, scores


def _example_tokens(encoder: Encoder) -> np.ndarray:
    return np.zeros((1, encoder.grid**2, encoder.width), np.float32)
