"""The settings of each part's training, and how `--set KEY=VALUE` changes them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

from seesay.errors import UsageError


def _one_of(*choices: str) -> Any:
    return field(default=choices[0], metadata={"choices": choices})


def _from_zero(default: float, below: float = math.inf) -> Any:
    return field(default=default, metadata={"range": (0, below)})


@dataclass(frozen=True)
class LoopSettings:
    epochs: int = 10
    batch_size: int = 32
    """In photos."""
    learning_rate: float = 2e-3
    weight_decay: float = _from_zero(0.1)
    seed: int = _from_zero(0)


@dataclass(frozen=True)
class DetectorSettings(LoopSettings):
    epochs: int = 7
    batch_size: int = 16
    kind: str = _one_of("head", "detr")
    width: int = 128
    layers: int = 2
    overlap: float = _from_zero(0.5, below=1)
    detr: str = "facebook/detr-resnet-50"
    detr_side: int = 352


@dataclass(frozen=True)
class AdapterSettings(LoopSettings):
    epochs: int = 6
    batch_size: int = 256
    """In captions."""
    learning_rate: float = 1e-3
    captions_a_photo: int = 2
    width: int = 512
    joint_width: int = 256
    dropout: float = _from_zero(0.3, below=1)


@dataclass(frozen=True)
class AlignerSettings(LoopSettings):
    epochs: int = 10
    batch_size: int = 96
    alike_photos: int = 24
    """Batches are made of runs of this many similar photos."""
    loss: str = _one_of("softmax", "margin")
    start: str = _one_of("correlation", "random")
    sentences_a_photo: int = 3
    width: int = 160
    joint_width: int = 256
    word_width: int = 300
    min_count: int = 3
    dropout: float = _from_zero(0.2, below=1)
    box_loss: float = _from_zero(1.0)
    name_loss: float = _from_zero(0.3)


@dataclass(frozen=True)
class CaptionerSettings(LoopSettings):
    epochs: int = 9
    snippets_a_photo: int = 4
    width: int = 384
    min_count: int = 5
    max_words: int = 20
    dropout: float = _from_zero(0.25, below=1)
    beam: int = 5


@dataclass(frozen=True)
class Settings:
    encoder: str | None = None
    detector: DetectorSettings = DetectorSettings()
    adapter: AdapterSettings = AdapterSettings()
    aligner: AlignerSettings = AlignerSettings()
    captioner: CaptionerSettings = CaptionerSettings()


def parse_settings(changes: Mapping[str, object]) -> Settings:
    """`aligner.epochs` sets one part's; a bare `epochs` sets it for every part that has it and is not named."""
    settings = Settings()
    stages = [stage.name for stage in fields(Settings) if stage.name != "encoder"]
    for key, value in sorted(changes.items(), key=lambda change: "." in change[0]):
        if key == "encoder":
            settings = replace(settings, encoder=str(value))
            continue
        prefix, _, name = key.rpartition(".")
        known = {(stage, f.name): f for stage in stages for f in fields(getattr(settings, stage))}
        targets = [stage for stage in stages if (stage, name) in known and prefix in ("", stage)]
        if not targets:
            names = ", ".join(["encoder", *sorted({name for _, name in known})])
            raise UsageError(f"unknown setting {key!r}; the settings are {names}")
        for stage in targets:
            parsed = _parse(key, str(value), known[stage, name])
            changed: dict[str, Any] = {stage: replace(getattr(settings, stage), **{name: parsed})}
            settings = replace(settings, **changed)
    return settings


def _parse(key: str, text: str, setting: Any) -> object:
    if setting.type is str:
        if text not in (choices := setting.metadata.get("choices", [text])):
            raise UsageError(f"{key}={text}: choose from {', '.join(choices)}")
        return text
    try:
        number = setting.type(text)
    except ValueError:
        raise UsageError(f"{key}={text}: give a {'whole ' if setting.type is int else ''}number") from None
    lowest, below = setting.metadata.get("range", (1e-12, math.inf))
    if not lowest <= number < below:
        limits = ("0 or more" if lowest == 0 else "above 0") + (f" and below {below}" if below < math.inf else "")
        raise UsageError(f"{key}={text}: it must be {limits}")
    if setting.name == "width" and number % 8:
        raise UsageError(f"{key}={text}: it must be a multiple of 8")
    return number
