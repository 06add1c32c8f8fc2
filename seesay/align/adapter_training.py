"""Training the adapter on the encoder's cached vectors, against each caption's most confusable photos."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from seesay.align.adapter import Adapter, Tower, photo_inputs
from seesay.align.correlation import joint_projections
from seesay.align.settings import AdapterSettings
from seesay.data.dataset import Example
from seesay.detectors.cached import stored_regions
from seesay.detectors.detector import Detector
from seesay.detectors.regions import to_code_space
from seesay.detectors.tensors import RegionTensors
from seesay.encoder.cached import sentence_vectors
from seesay.runtime.device import torch_device
from seesay.training.job import Job, spread
from seesay.training.loop import Task
from seesay.training.ranks import Share, on_first

_MOST_PHOTOS, _DEV_PHOTOS = 12_000, 1_000
"""Every caption is compared with every photo once, and encoding the captions is the slow part."""
_RIVALS, _RIVALS_A_STEP = 16, 2
_NEAREST_PHOTOS, _NEAREST_CAPTIONS = 4, 12
_SHARPNESS = 14.0
_COMMONNESS_UNIT = 0.02
_SCENE_WEIGHT = 0.1


class _Vectors(NamedTuple):
    sentences: Tensor
    photos: Tensor
    owners: Tensor
    for_codes: Tensor

    def scores(self, adapter: Adapter, rows: slice, adapted_photos: Tensor) -> Tensor:
        adapted = adapter.sentences(self.sentences[rows])[:, :-1] @ adapted_photos[:, :-1].T
        return self.for_codes[rows] @ self.photos[:, : self.for_codes.shape[1]].T + _SCENE_WEIGHT * adapted


def train_adapter(job: Job, detector: Detector, settings: AdapterSettings) -> tuple[Adapter, dict[str, Any]]:
    """The adapter and its shape."""
    train = _vectors(detector, spread(job.train, _MOST_PHOTOS), settings.captions_a_photo)
    dev = _vectors(detector, job.dev[:_DEV_PHOTOS], settings.captions_a_photo)
    width = detector.encoder.width
    shape: dict[str, Any] = {
        "encoder_width": width,
        "hidden": settings.width,
        "width": settings.joint_width,
        "dropout": settings.dropout,
    }
    torch.manual_seed(settings.seed)
    adapter = Adapter(**shape).to(train.photos.device).eval()
    with torch.no_grad():
        sides = _standardised(adapter.sentences, train.sentences), _standardised(adapter.photos, train.photos)
        projections = joint_projections(sides[0], sides[1][train.owners, :width], settings.joint_width)
        adapter.sentences.linear.weight.data, adapter.photos.linear.weight.data = projections
        neighbours = on_first(lambda: [found.cpu() for found in _neighbours(adapter, train)])
        rivals, sentence_commonness, photo_commonness = (found.to(train.photos.device) for found in neighbours)

    def loss(rows: np.ndarray, random: np.random.Generator) -> Tensor:
        drawn = rivals[rows[:, None], random.integers(rivals.shape[1], size=(len(rows), _RIVALS_A_STEP))]
        shown, places = torch.cat([train.owners[rows], drawn.flatten()]).unique(return_inverse=True)
        of_sentences, of_photos = Share(len(rows)), Share(len(shown))
        sentences = of_sentences.gather(adapter.sentences(train.sentences[rows[of_sentences.own]]))
        photos = of_photos.gather(adapter.photos(train.photos[shown[of_photos.own]]))
        return (
            functional.cross_entropy(_SHARPNESS * sentences[:, :-1] @ photos[:, :-1].T, places[: len(rows)])
            + functional.mse_loss(sentences[:, -1], sentence_commonness[rows])
            + functional.mse_loss(photos[:, -1], photo_commonness[shown])
        )

    def reciprocal_rank(model: Adapter) -> float:
        scores = dev.scores(model, slice(None), model.photos(dev.photos))
        return 100 * (1 / (scores >= scores.gather(1, dev.owners[:, None])).sum(1)).mean().item()

    task = Task("adapter", adapter, len(train.owners), loss, reciprocal_rank)
    job.fit(task, settings, detector.fingerprint)
    return adapter, shape


def _vectors(detector: Detector, examples: Sequence[Example], captions_a_photo: int) -> _Vectors:
    device = torch_device(detector.encoder.device)
    owned = [(row, text) for row, example in enumerate(examples) for text in example.captions[:captions_a_photo]]
    sentences = sentence_vectors(detector.encoder, [text for _, text in owned])
    batches = stored_regions(detector, examples).in_batches(64)
    photos = torch.cat([photo_inputs(RegionTensors(some, device).batch()[0]) for some in batches])
    owners = torch.tensor([row for row, _ in owned], device=device)
    vectors, for_codes = (torch.from_numpy(array).to(device) for array in (sentences, to_code_space(sentences)))
    return _Vectors(vectors, photos, owners, for_codes)


def _standardised(tower: Tower, inputs: Tensor) -> Tensor:
    tower.mean = inputs.mean(0)
    tower.scale = 1 / (inputs - tower.mean).std().clamp_min(1e-4).view(1)
    return tower.standardise(inputs)


def _neighbours(adapter: Adapter, train: _Vectors) -> tuple[Tensor, Tensor, Tensor]:
    """Each caption's nearest wrong photos, and each caption's and photo's mean score with its nearest wrong ones."""
    adapted, by_caption, by_photo = adapter.photos(train.photos), [], train.photos.new_empty(0, len(train.photos))
    for start in range(0, len(train.owners), 2048):
        rows = slice(start, start + 2048)
        scores = train.scores(adapter, rows, adapted)
        scores.scatter_(1, train.owners[rows, None], scores.min().item())
        by_caption.append(scores.topk(min(_RIVALS, scores.shape[1])))
        by_photo = torch.cat([by_photo, scores])
        by_photo = by_photo.topk(min(_NEAREST_CAPTIONS, len(by_photo)), 0).values
    nearest = torch.cat([best.values[:, :_NEAREST_PHOTOS].mean(1) for best in by_caption]), by_photo.mean(0)
    captions, photos = ((means - means.mean()) / _COMMONNESS_UNIT for means in nearest)
    return torch.cat([best.indices for best in by_caption]), captions, photos
