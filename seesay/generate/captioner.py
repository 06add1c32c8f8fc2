"""A trained captioner at work: sentences for photos, and phrases for their regions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from seesay.align.aligner import Aligner
from seesay.data.words import ARTICLES, AUXILIARIES, CANNOT_END, LINKING_WORDS, join_words
from seesay.detectors.regions import Regions
from seesay.detectors.tensors import RegionTensors
from seesay.generate.beam import Written, beam_search, sample
from seesay.generate.decoder import Decoder, region_features
from seesay.generate.distinct import distinct_phrases
from seesay.generate.guide import Guide
from seesay.parts import Part
from seesay.runtime.device import torch_device

SPECIAL_WORDS = ["<end>", "<unknown>"]
_CANDIDATE_REGIONS = 10
_REPETITION_PENALTY = 2.5
"""Against "flowers and flowers". It leaves room for "a black dog and a white dog"."""
_MAY_RECUR = ARTICLES | AUXILIARIES | LINKING_WORDS | {*SPECIAL_WORDS}
_BEAMS_A_BATCH = {"cpu": 640, "cuda": 6144}


@dataclass(frozen=True)
class Decoding:
    """Chosen on dev, but for the last three, which a request may set along with `beam`."""

    beam: int
    max_words: int
    length_power: float = 0.0
    consensus: float = 0.0
    guidance: float = 0.0
    """The weight of the aligner's evidence for each word, the first time that it is written."""
    reranking: float = 0.0
    """The weight of the alignment score in choosing among the finished beams."""
    n_best: int = 1
    temperature: float | None = None
    """Sample at this temperature, in place of beam search."""
    seed: int | None = None


_FOR_PHRASES = Decoding(beam=3, max_words=8, length_power=0.7, guidance=0.05)


class Described(NamedTuple):
    sentences: list[str]
    """Distinct, best first."""
    phrases: list[tuple[int, str]]
    """Regions' numbers and phrases."""


class Captioner:
    def __init__(self, decoder: Decoder, guide: Guide, words: Sequence[str], decoding: Decoding) -> None:
        self.decoder, self.guide, self.words, self.decoding = decoder, guide, words, decoding
        self._device = decoder.word_bias.device
        self._cannot_end = torch.tensor([word in CANNOT_END for word in words], device=self._device)
        penalties = [-_REPETITION_PENALTY * (word not in _MAY_RECUR) for word in words]
        self._if_said_again = torch.tensor(penalties, device=self._device)

    @classmethod
    def load(cls, part: Part, aligner: Aligner) -> "Captioner":
        device = torch_device(aligner.encoder.device)
        decoder = part.load_into(Decoder(**part.config["network"])).to(device)
        words = SPECIAL_WORDS + part.config["vocabulary"].split()
        guide = Guide(aligner.networks().aligner.to(device), aligner.word_features, words)
        guide.typical = torch.tensor(part.arrays["typical_evidence"], device=device).float()
        return cls(decoder, guide, words, Decoding(**part.config["decoding"]))

    def caption(self, photos: Regions, regions: bool, also: int | None, decoding: Decoding) -> list[Described]:
        """The phrases are region `also`'s first, then the best ones if `regions`. `decoding` is the sentences'."""
        pairs = self.caption_regions(photos) if regions else [[] for _ in photos]
        if also is not None:
            pairs = [[(also, text), *rest] for (text,), rest in zip(self.phrases(photos, [also]), pairs, strict=True)]
        return list(map(Described, self.sentences(photos, decoding), pairs))

    def caption_photos(self, photos: Regions) -> list[str]:
        return [best for best, *_ in self.sentences(photos, self.decoding)]

    def sentences(self, photos: Regions, decoding: Decoding) -> list[list[str]]:
        distinct = (list(dict.fromkeys(texts))[: decoding.n_best] for texts in self._write(photos, [0], decoding))
        return [[f"{text[:1].upper()}{text[1:]}." for text in texts] for texts in distinct]

    def caption_regions(self, photos: Regions) -> list[list[tuple[int, str]]]:
        regions = range(1, _CANDIDATE_REGIONS + 1)
        written = self.phrases(photos, regions)
        return [
            distinct_phrases(photo, zip(regions, own, strict=True)) for photo, own in zip(photos, written, strict=True)
        ]

    def phrases(self, photos: Regions, regions: Sequence[int]) -> list[list[str]]:
        """A phrase for each of these regions of each photo."""
        best = [texts[0] for texts in self._write(photos, regions, _FOR_PHRASES)]
        return np.array(best, object).reshape(len(photos), len(regions)).tolist()

    def _write(self, photos: Regions, regions: Sequence[int], decoding: Decoding) -> list[list[str]]:
        """The candidates for each of these regions of each photo, best first."""
        random = torch.Generator(self._device)
        random.manual_seed(random.seed() if decoding.seed is None else decoding.seed)
        width = decoding.n_best if decoding.temperature else max(decoding.beam, decoding.n_best)
        size = max(1, _BEAMS_A_BATCH[self._device.type] // (len(regions) * width))
        return [
            [join_words([self.words[number] for number in candidate.words]) for candidate in candidates]
            for at in range(0, len(photos), size)
            for candidates in self._search(photos[at : at + size], regions, width, decoding, random)
        ]

    @torch.inference_mode()
    def _search(
        self, photos: Regions, focus: Sequence[int], width: int, decoding: Decoding, random: torch.Generator
    ) -> list[list[Written]]:
        decoder, guide, tensors = self.decoder, self.guide, RegionTensors(photos, self._device).batch()
        regions = guide.network.project_regions(tensors[0])[0]
        memory = decoder.remember(region_features(guide.network, *tensors, regions))
        foci = torch.tensor(focus, device=self._device).repeat_interleave(width).expand(len(photos), -1)
        shown, state = decoder.begin(memory, foci, torch.tensor(decoding.consensus, device=self._device))
        bonus = decoding.guidance * guide.evidence(regions, focus)

        def step(words: Tensor, parents: Tensor, live: Tensor) -> Tensor:
            nonlocal state
            context, state = decoder.advance(memory, shown, words[:, -1:], (state[0][:, parents], state[1][:, parents]))
            said = words[live]
            adjustment = bonus[live // width].scatter_(1, said, self._if_said_again[said])
            return decoder.logits(context[live, 0]).log_softmax(-1).add_(adjustment)

        task = step, len(bonus), width, decoding.max_words, self._cannot_end
        if decoding.temperature:
            return sample(*task, decoding.temperature, random)
        found = beam_search(*task, decoding.length_power)
        if not decoding.reranking:
            return found
        owners = [text // len(focus) for text, beams in enumerate(found) for _ in beams]
        fits = iter(guide.alignment(regions, owners, [beam.words for beams in found for beam in beams]))
        return [sorted(beams, key=lambda beam: -beam.merit - decoding.reranking * next(fits)) for beams in found]
