"""Training the proposal head on boxes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from seesay.data.dataset import Example
from seesay.detectors.boxes import area, generalised_iou, iou
from seesay.detectors.head import ProposalHead
from seesay.detectors.settings import DetectorSettings
from seesay.detectors.tuned import detector_part
from seesay.encoder.base import Encoder
from seesay.encoder.cached import PatchTokens
from seesay.parts import Part
from seesay.runtime.device import torch_device
from seesay.training.job import Job
from seesay.training.loop import Task
from seesay.training.ranks import Share

_ANCHORS_A_BOX = 8
_MOST_BOXES = 24


def train_head(job: Job, encoder: Encoder, settings: DetectorSettings) -> Part:
    device = torch_device(encoder.device)
    train, dev = (_BoxedPhotos(encoder, examples, device) for examples in (job.train, job.dev))
    network: dict[str, Any] = {
        "token_width": encoder.width,
        "grid": encoder.grid,
        "width": settings.width,
        "layers": settings.layers,
        "overlap": settings.overlap,
    }
    torch.manual_seed(settings.seed)
    head = ProposalHead(**network).to(device)
    sample = train.tokens(np.linspace(0, len(train) - 1, 128).astype(int)).flatten(0, 1)
    head.token_mean, head.token_deviation = sample.mean(0), sample.std(0) + 0.1 * sample.std(0).mean()

    def loss(rows: np.ndarray, _: np.random.Generator) -> Tensor:
        share = Share(len(rows))
        boxes, logits = map(share.gather, head.candidates(train.tokens(rows[share.own])))
        return proposal_loss(boxes, logits, head.anchors, train.targets(rows))

    def recall(model: ProposalHead) -> float:
        found = []
        for rows in np.array_split(np.arange(len(dev)), len(dev) // 32 + 1):
            tokens, targets = dev.tokens(rows), dev.targets(rows)
            found.append((iou(targets[:, :, None], model(tokens)[0][:, None]).amax(2) >= 0.5)[area(targets) > 0])
        return 100 * torch.cat(found).float().mean().item()

    task = Task("detector", head, len(train), loss, recall)
    score = job.fit(task, settings, encoder.fingerprint)
    config = {"kind": "head", "network": network}
    return detector_part(encoder, config, job.provenance(settings, box_recall=score), head)


def proposal_loss(boxes: Tensor, logits: Tensor, anchors: Tensor, targets: Tensor) -> Tensor:
    """Each target (batch, n, 4; padded with zeros) pulls on the anchors that lie near it and suit it best.

    Every anchor's score learns how well its own box fits any target, which is what ranks the boxes.
    """
    with torch.no_grad():
        fits = iou(targets[:, :, None], boxes[:, None])
        centres, sizes = (targets[..., :2] + targets[..., 2:]) / 2, targets[..., 2:] - targets[..., :2]
        distance = ((anchors[:, :2] - centres[:, :, None]) / (sizes[:, :, None] / 2 + 0.03)).square().sum(-1)
        suitability = (fits + 0.02) * (-distance).exp() * (area(targets) > 0)[..., None]
        cutoff = suitability.topk(min(_ANCHORS_A_BOX, len(anchors)), 2).values[..., -1:]
        claim, owner = (suitability * (suitability >= cutoff)).max(1)
        weight = (claim > 0).float()
        wanted = targets.gather(1, owner[..., None].expand(-1, -1, 4))
        quality = ((fits.amax(1) - 0.35) / 0.5).clamp(0, 1)
    misfit = 1 - generalised_iou(boxes, wanted) + (boxes - wanted).abs().sum(-1) / 2
    box_loss = (misfit * weight).sum() / weight.sum().clamp_min(1)
    return box_loss + 2 * functional.binary_cross_entropy_with_logits(logits, quality)


class _BoxedPhotos:
    def __init__(self, encoder: Encoder, examples: Sequence[Example], device: str) -> None:
        boxed = [example for example in examples if example.boxes]
        self._tokens = PatchTokens(encoder, [example.path for example in boxed])
        every_box = (torch.tensor([labelled.box for labelled in example.boxes]) for example in boxed)
        self._boxes = [boxes[area(boxes).argsort(descending=True)[:_MOST_BOXES]] for boxes in every_box]
        self._device = device

    def __len__(self) -> int:
        return len(self._boxes)

    def tokens(self, rows: np.ndarray) -> Tensor:
        return torch.from_numpy(self._tokens.read(rows)).to(self._device).float()

    def targets(self, rows: np.ndarray) -> Tensor:
        return pad_sequence([self._boxes[row] for row in rows], batch_first=True).to(self._device)
