"""A trained captioner at work: sentences for photos, and phrases for their regions."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np
import torch

from seesay.align.aligner import Aligner
from seesay.data.words import as_sentence, join_words
from seesay.detectors.regions import Regions
from seesay.detectors.tensors import RegionTensors
from seesay.generate.beam import Written
from seesay.generate.decoder import Decoder
from seesay.generate.distinct import distinct_phrases
from seesay.generate.guide import Guide
from seesay.generate.views import AlignedView, EncoderView, SentenceView, View
from seesay.generate.vocabulary import SPECIAL_WORDS
from seesay.generate.writer import Decoding, Writer
from seesay.parts import Part
from seesay.runtime.device import torch_device

_CANDIDATE_REGIONS = 10
_BEAMS_A_BATCH = {"cpu": 640, "cuda": 6144}
_FOR_PHRASES = Decoding(beam=3, max_words=8, length_power=0.7, guidance=0.05)


class Described(NamedTuple):
    sentences: list[str]
    """Distinct, best first."""
    phrases: list[tuple[int, str]]
    """Regions' numbers and phrases."""


class Captioner:
    def __init__(
        self, decoder: Decoder, view: View, words: Sequence[str], decoding: Decoding, guide: Guide | None = None
    ) -> None:
        """A `guide` goes with an AlignedView."""
        self.decoder, self.view, self.words, self.decoding, self.guide = decoder, view, words, decoding, guide
        self._writer = Writer(decoder, words)
        self._device = self._writer.device

    @classmethod
    def load(cls, part: Part, device: str, aligner: Aligner | None = None) -> "Captioner":
        """`aligner` is for a part that reads one."""
        device = torch_device(device)
        decoder = part.load_into(Decoder(**part.config["network"])).to(device)
        words, decoding = SPECIAL_WORDS + part.config["vocabulary"].split(), Decoding(**part.config["decoding"])
        if not aligner:
            view = SentenceView if "sentences" in part.arrays else EncoderView
            return cls(decoder, view(part.arrays, device), words, decoding)
        guide = Guide(aligner.networks().aligner.to(device), aligner.word_features, words)
        guide.typical = torch.tensor(part.arrays["typical_evidence"], device=device).float()
        return cls(decoder, AlignedView(guide.network), words, decoding, guide)

    def as_part(self, reads: str, trained: dict[str, Any]) -> Part:
        vocabulary = " ".join(self.words[len(SPECIAL_WORDS) :])
        config = {"network": self.decoder.shape, "decoding": asdict(self.decoding), "vocabulary": vocabulary}
        arrays = {} if isinstance(self.view, AlignedView) else self.view.arrays
        if self.guide:
            arrays = {"typical_evidence": self.guide.typical.cpu().numpy()}
        return Part.create("captioner", reads, config, trained, self.decoder, arrays)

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
        return [[as_sentence(text) for text in texts] for texts in distinct]

    def caption_regions(self, photos: Regions) -> list[list[tuple[int, str]]]:
        regions = range(1, _CANDIDATE_REGIONS + 1)
        written = self.phrases(photos, regions)
        return [
            distinct_phrases(photo, zip(regions, own, strict=True)) for photo, own in zip(photos, written, strict=True)
        ]

    def phrases(self, photos: Regions, regions: Sequence[int]) -> list[list[str]]:
        """A phrase for each of these regions of each photo."""
        decoding = _FOR_PHRASES if self.decoder.knows_boxes else self.decoding
        best = [texts[0] for texts in self._write(photos, regions, decoding)]
        return np.array(best, object).reshape(len(photos), len(regions)).tolist()

    def _write(self, photos: Regions, regions: Sequence[int], decoding: Decoding) -> list[list[str]]:
        """The candidates for each of these regions of each photo, best first."""
        random = torch.Generator(self._device)
        random.manual_seed(random.seed() if decoding.seed is None else decoding.seed)
        size = max(1, _BEAMS_A_BATCH[self._device.type] // (len(regions) * decoding.width))
        return [
            [join_words([self.words[number] for number in candidate.words]) for candidate in candidates]
            for at in range(0, len(photos), size)
            for candidates in self._search(photos[at : at + size], regions, decoding, random)
        ]

    @torch.inference_mode()
    def _search(
        self, photos: Regions, focus: Sequence[int], decoding: Decoding, random: torch.Generator
    ) -> list[list[Written]]:
        decoder, guide, tensors = self.decoder, self.guide, RegionTensors(photos, self._device).batch()
        if not guide:
            needed = slice(None if decoder.reads_boxes else max(focus) + 1)
            memory = decoder.remember(self.view(*(tensor[:, needed] for tensor in tensors)))
            return self._writer.write(memory, focus, decoding, random=random)
        regions = guide.network.project_regions(tensors[0])[0]
        memory = decoder.remember(AlignedView(guide.network).of_joint(regions, *tensors))
        found = self._writer.write(memory, focus, decoding, decoding.guidance * guide.evidence(regions, focus), random)
        if decoding.temperature or not decoding.reranking:
            return found
        owners = [text // len(focus) for text, beams in enumerate(found) for _ in beams]
        fits = iter(guide.alignment(regions, owners, [beam.words for beams in found for beam in beams]))
        return [sorted(beams, key=lambda beam: -beam.merit - decoding.reranking * next(fits)) for beams in found]
