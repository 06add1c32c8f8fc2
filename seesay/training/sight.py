"""How a part sees photos in training: as cached vectors, or through an encoder that learns along with it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from seesay.data.dataset import Example
from seesay.detectors.cached import cached_regions, stored_regions
from seesay.detectors.detector import Detector
from seesay.detectors.live import LiveRegions
from seesay.detectors.regions import Regions
from seesay.detectors.tensors import RegionStream
from seesay.detectors.tuned import with_tuned_encoder
from seesay.encoder.cnn import CnnEncoder
from seesay.runtime.device import torch_device
from seesay.training.job import Job
from seesay.training.loop import Task
from seesay.training.settings import SightSettings


class Sight:
    """A task reads its batches and its `dev` photos here. Fine-tuning leaves a new `detector`."""

    def __init__(self, job: Job, detector: Detector, dev: Sequence[Example], settings: SightSettings) -> None:
        self.detector, self.dev_examples = detector, dev
        self.device = torch_device(detector.encoder.device)
        self._job, self._settings = job, settings
        self._encoder: nn.Module | None = None
        if settings.finetune and not settings.frozen_epochs:
            self._thaw()

    def batch(self, rows: np.ndarray) -> tuple[Tensor, Tensor, Tensor]:
        """As `RegionTensors.batch`, for the job's training photos."""
        return self._live.batch(rows, self._encoder) if self._encoder else self.frozen.batch(rows)

    @cached_property
    def frozen(self) -> RegionStream:
        """The training photos as the encoder saw them before any tuning."""
        return RegionStream(stored_regions(self.detector, self._job.train), self.device)

    @cached_property
    def dev(self) -> Regions:
        return cached_regions(self.detector, self.dev_examples)

    def fit(self, task: Task, reads: str) -> float:
        job, settings = self._job, self._settings
        if not settings.finetune:
            return job.fit(task, settings, reads)
        if settings.frozen_epochs:
            job.fit(task, replace(settings, epochs=settings.frozen_epochs), reads)
        encoder, live_dev = self._encoder or self._thaw(), LiveRegions(self.detector, self.dev_examples, augment=False)

        def dev_score(both: nn.ModuleDict) -> float:
            self.dev = live_dev.records(both["encoder"])
            return task.dev_score(both["part"]) if task.dev_score else 0.0

        paces = {f"part.{name}": pace for name, pace in task.paces.items()}
        paces |= {f"encoder.{name}": settings.encoder_pace for name, _ in encoder.named_parameters()}
        both = nn.ModuleDict({"part": task.model, "encoder": encoder})
        together = replace(task, name=f"{task.name} and encoder", model=both, dev_score=dev_score, paces=paces)
        score = job.fit(together, settings, reads)
        self.detector, self.dev = with_tuned_encoder(self.detector, encoder), live_dev.records(encoder)
        return score

    def _thaw(self) -> nn.Module:
        torch.manual_seed(self._settings.seed)
        self._encoder = cast(CnnEncoder, self.detector.encoder).trainable().to(self.device).eval()
        return self._encoder

    @cached_property
    def _live(self) -> LiveRegions:
        return LiveRegions(self.detector, self._job.train, self._settings.augment)
