"""A model folder, opened: its parts, matched by fingerprint and loaded when first used."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from seesay.align.aligner import Aligner
from seesay.detectors.detector import Detector
from seesay.detectors.tuned import encoder_of
from seesay.encoder.base import Encoder
from seesay.errors import SeesayError, UsageError
from seesay.locations import SHIPPED_MODEL
from seesay.parts import Part, load_part
from seesay.runtime.device import choose_device

if TYPE_CHECKING:
    from seesay.generate.captioner import Captioner


class Model:
    def __init__(self, folder: Path | None = None, device: str | None = None) -> None:
        self.folder = folder or SHIPPED_MODEL
        self.device = choose_device(device)
        if not (detector := load_part(self.folder, "detector")):
            cause = "it has no detector.json" if self.folder.is_dir() else "no such folder"
            raise SeesayError(f"{self.folder} is not a seesay model: {cause}")
        self._parts: dict[str, Part | None] = {"detector": detector}

    @cached_property
    def encoder(self) -> Encoder:
        detector = self.part("detector")
        encoder = encoder_of(detector, self.device)
        if encoder.fingerprint != detector.reads:
            raise SeesayError(f"{self.folder}: {encoder.name} no longer has the weights that this model was trained on")
        return encoder

    @cached_property
    def detector(self) -> Detector:
        return Detector(self.part("detector"), self.encoder)

    @cached_property
    def aligner(self) -> Aligner:
        return Aligner(self.part("aligner"), self.encoder)

    @cached_property
    def captioner(self) -> Captioner:
        part = self.part("captioner")
        from seesay.generate.captioner import Captioner

        return Captioner.load(
            part, self.device, None if part.reads == self.part("detector").fingerprint else self.aligner
        )

    def part(self, name: str) -> Part:
        if not (part := self._find(name)):
            raise SeesayError(
                f"{self.folder} has no {name} that was trained on its other parts, nor does the shipped one fit; "
                f"make one with: seesay train {name} --model {self.folder} --data PATH --out {self.folder}"
            )
        return part

    def check_can_rank(self, score: str) -> None:
        """For asking before any indexing, which can take hours."""
        self.part("aligner")
        if score == "photo" and not self.encoder.reads_text:
            raise UsageError(f"the score 'photo' needs an encoder that reads text, and {self.encoder.name} does not")

    def _find(self, name: str) -> Part | None:
        """A captioner reads the aligner, or the detector itself."""
        if name not in self._parts:
            found = matching_part(name, self.part("detector").fingerprint, self.folder)
            if not found and name == "captioner" and (aligner := self._find("aligner")):
                found = matching_part(name, aligner.fingerprint, self.folder)
            self._parts[name] = found
        return self._parts[name]


def matching_part(name: str, reads: str, folder: Path) -> Part | None:
    """The folder's part of this name, or else the shipped one, if it reads what has this fingerprint."""
    candidates = (load_part(place, name) for place in (folder, SHIPPED_MODEL))
    return next((part for part in candidates if part and part.reads == reads), None)
