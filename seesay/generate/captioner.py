"""A trained captioner at work: sentences for photos, and phrases for their regions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from seesay.align.aligner import Aligner
from seesay.align.network import AlignerNetwork
from seesay.data.words import CANNOT_END, join_words
from seesay.detectors.regions import Regions
from seesay.detectors.tensors import RegionTensors
from seesay.generate.beam import Written, beam_search, sample
from seesay.generate.decoder import Decoder, Memory, region_features
from seesay.generate.distinct import distinct_phrases
from seesay.parts import Part
from seesay.runtime.device import torch_device

SPECIAL_WORDS = ["<end>", "<unknown>"]
_CANDIDATE_REGIONS = 10
_FOR_PHRASES: dict[str, Any] = {"beam": 3, "max_words": 8, "length_power": 0.7, "consensus": 0.0}
_BEAMS_A_BATCH = {"cpu": 384, "cuda": 6144}


@dataclass(frozen=True)
class Decoding:
    """Chosen on dev, but for the last three, which a request may set along with `beam`."""

    beam: int
    max_words: int
    length_power: float = 0.0
    consensus: float = 0.0
    n_best: int = 1
    temperature: float | None = None
    """Sample at this temperature, in place of beam search."""
    seed: int | None = None


class Described(NamedTuple):
    sentences: list[str]
    """Distinct, best first."""
    phrases: list[tuple[int, str]]
    """Regions' numbers and phrases."""


class Captioner:
    def __init__(self, decoder: Decoder, aligner: AlignerNetwork, words: Sequence[str], decoding: Decoding) -> None:
        self.decoder, self.aligner, self.words, self.decoding = decoder, aligner, words, decoding
        self._device = decoder.word_bias.device
        self._cannot_end = torch.tensor([word in CANNOT_END for word in words], device=self._device)

    @classmethod
    def load(cls, part: Part, aligner: Aligner) -> "Captioner":
        device = torch_device(aligner.encoder.device)
        decoder = part.load_into(Decoder(**part.config["network"])).to(device)
        words = SPECIAL_WORDS + part.config["vocabulary"].split()
        return cls(decoder, aligner.networks().aligner.to(device), words, Decoding(**part.config["decoding"]))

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
        best = [texts[0] for texts in self._write(photos, regions, replace(self.decoding, **_FOR_PHRASES))]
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
            for candidates in self.search(self.remember(photos[at : at + size]), regions, width, decoding, random)
        ]

    @torch.inference_mode()
    def remember(self, photos: Regions) -> Memory:
        return self.decoder.remember(region_features(self.aligner, *RegionTensors(photos, self._device).batch()))

    @torch.inference_mode()
    def search(
        self, memory: Memory, regions: Sequence[int], width: int, decoding: Decoding, random: torch.Generator
    ) -> list[list[Written]]:
        decoder, photos = self.decoder, len(memory.keys)
        focus = torch.tensor(regions, device=self._device).repeat_interleave(width).expand(photos, -1)
        shown, state = decoder.begin(memory, focus, torch.tensor(decoding.consensus, device=self._device))

        def step(words: Tensor, parents: Tensor) -> Tensor:
            nonlocal state
            context, state = decoder.advance(
                memory, shown, words[:, None], (state[0][:, parents], state[1][:, parents])
            )
            return decoder.logits(context[:, 0])

        task = step, photos * len(regions), width, decoding.max_words, self._cannot_end
        if decoding.temperature:
            return sample(*task, decoding.temperature, random)
        return beam_search(*task, decoding.length_power)
