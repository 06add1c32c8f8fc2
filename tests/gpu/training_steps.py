"""Each part's real loss on made-up data. A task gives an untrained network, and its loss on some photos."""

import numpy as np
import torch

from seesay.align.network import AlignerNetwork
from seesay.align.pairs import Pairs, aligner_loss
from seesay.align.settings import AlignerSettings
from seesay.data.dataset import Example, GroundedSentence, Phrase
from seesay.detectors.head import ProposalHead
from seesay.detectors.regions import REGIONS, region_record
from seesay.detectors.tensors import RegionTensors
from seesay.detectors.training import proposal_loss
from seesay.generate.beam import END
from seesay.generate.decoder import Decoder
from seesay.generate.loss import Text, caption_loss
from seesay.generate.settings import CaptionerSettings
from seesay.generate.views import AlignedView


def random_photos(count, width):
    random = np.random.default_rng(0)
    photos = np.zeros(count, region_record(width))
    photos["codes"] = random.integers(-40, 40, photos["codes"].shape)
    corners = random.uniform(0, 0.5, (count, REGIONS, 2))
    photos["boxes"], photos["scores"] = np.concatenate([corners, corners + 0.5], -1), np.linspace(1, 0, REGIONS)
    return photos


def detector_task(parts, count, device):
    encoder = parts.encoder
    head = ProposalHead(**parts.detector.part.config["network"]).to(device)
    tokens = torch.randn(count, encoder.grid**2, encoder.width).to(device)
    targets = torch.tensor(random_photos(count, 8)["boxes"][:, :4], device=device)
    return head, lambda rows: proposal_loss(*head.candidates(tokens[rows]), head.anchors, targets[rows])


def aligner_task(parts, count, device):
    random, words = np.random.default_rng(0), parts.aligner.word_features.vocabulary[:3000]
    network = AlignerNetwork(**parts.aligner.part.config["networks"]["aligner"] | {"dropout": 0}).to(device)

    def sentence():
        text = " ".join(words[n] for n in random.integers(len(words), size=random.integers(6, 19)))
        return GroundedSentence(text, (Phrase(0, 1, (0.2, 0.2, 0.7, 0.7)),))

    examples = [Example(None, (), (), (sentence(), sentence(), sentence())) for _ in range(count)]
    pairs = Pairs(examples, parts.aligner.word_features, device)
    regions = RegionTensors(random_photos(count, parts.encoder.width), device)
    pairs.forget_word2vec = 0
    return network, lambda rows: aligner_loss(
        network, pairs, regions.batch, rows, [pairs.sentences[n] for n in rows], AlignerSettings()
    )


def captioner_task(parts, count, device):
    random, words = np.random.default_rng(0), len(parts.captioner.words)
    regions = RegionTensors(random_photos(count, parts.encoder.width), device)
    view = AlignedView(parts.aligner.networks().aligner.to(device))
    width = view(*regions.batch()).shape[-1]
    decoder = Decoder(width, words, CaptionerSettings.width, dropout=0).to(device)
    texts = [
        [Text(0, [*random.integers(2, words, random.integers(6, 19)).tolist(), END]) for _ in range(5)]
        for _ in range(count)
    ]

    def loss(rows):
        memory = decoder.remember(view(*regions.batch(rows)))
        return caption_loss(decoder, memory, [[texts[row] for row in rows]])

    return decoder, loss


TASKS = {"detector": detector_task, "aligner": aligner_task, "captioner": captioner_task}
