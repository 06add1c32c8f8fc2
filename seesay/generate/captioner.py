"""A trained captioner at work: sentences for photos, and phrases for their regions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from seesay.align.aligner import Aligner
from seesay.align.network import AlignerNetwork
from seesay.data.words import CANNOT_END, join_words
from seesay.detectors.regions import Regions
from seesay.detectors.tensors import RegionTensors
from seesay.generate.beam import beam_search
from seesay.generate.decoder import Decoder, region_features
from seesay.parts import Part
from seesay.runtime.device import torch_device

SPECIAL_WORDS = ["<end>", "<unknown>"]
_CANDIDATE_REGIONS, _MOST_REGIONS = 8, 6
_LEAST_SHARE_OF_TOP_SCORE = 0.3
_BEAMS_A_BATCH = {"cpu": 384, "cuda": 6144}


@dataclass(frozen=True)
class Decoding:
    beam: int
    max_words: int
    length_power: float = 0.0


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
        return cls(decoder, aligner.network().to(device), words, Decoding(**part.config["decoding"]))

    def caption(self, photos: Regions, regions: bool, also: int | None) -> list[tuple[str, list[tuple[int, str]]]]:
        """Each photo's sentence and its (region, phrase) pairs: region `also` first, then the best if `regions`."""
        pairs = self.caption_regions(photos) if regions else [[] for _ in photos]
        if also is not None:
            pairs = [[(also, text), *rest] for (text,), rest in zip(self.describe(photos, [also]), pairs, strict=True)]
        return list(zip(self.caption_photos(photos), pairs, strict=True))

    def caption_photos(self, photos: Regions) -> list[str]:
        texts = self.describe(photos, [0])
        return [f"{text[:1].upper()}{text[1:]}." for (text,) in texts]

    def caption_regions(self, photos: Regions) -> list[list[tuple[int, str]]]:
        """For each photo, a few of its best boxes that have distinct phrases: (region, phrase)."""
        regions = range(1, _CANDIDATE_REGIONS + 1)
        chosen = []
        for scores, phrases in zip(photos["scores"], self.describe(photos, regions), strict=True):
            distinct: dict[str, int] = {}
            for region, phrase in zip(regions, phrases, strict=True):
                if scores[region] >= _LEAST_SHARE_OF_TOP_SCORE * scores[1]:
                    distinct.setdefault(phrase, region)
            chosen.append([(region, phrase) for phrase, region in distinct.items()][:_MOST_REGIONS])
        return chosen

    def describe(self, photos: Regions, regions: Sequence[int]) -> list[list[str]]:
        """A text for each of these regions of each photo."""
        size = max(1, _BEAMS_A_BATCH[self._device.type] // (len(regions) * self.decoding.beam))
        texts = [t for at in range(0, len(photos), size) for t in self._decode(photos[at : at + size], regions)]
        return np.array(texts, object).reshape(len(photos), len(regions)).tolist()

    @torch.inference_mode()
    def _decode(self, photos: Regions, regions: Sequence[int]) -> list[str]:
        decoder, decoding = self.decoder, self.decoding
        memory = decoder.remember(region_features(self.aligner, *RegionTensors(photos, self._device).batch()))
        focus = torch.tensor(regions, device=self._device).repeat_interleave(decoding.beam)
        shown, state = decoder.begin(memory, focus.expand(len(photos), -1))

        def step(words: Tensor, parents: Tensor) -> Tensor:
            nonlocal state
            context, state = decoder.advance(
                memory, shown, words[:, None], (state[0][:, parents], state[1][:, parents])
            )
            return decoder.logits(context[:, 0])

        found = beam_search(
            step,
            len(photos) * len(regions),
            decoding.beam,
            decoding.max_words,
            self._cannot_end,
            decoding.length_power,
        )
        return [join_words([self.words[number] for number in numbers]) for numbers in found]
