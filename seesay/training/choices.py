"""All the settings of a run, and how `--set KEY=VALUE` changes them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import Field, dataclass, field, fields, replace
from difflib import get_close_matches
from typing import Any

from seesay.align.settings import AdapterSettings, AlignerSettings
from seesay.detectors.settings import DetectorSettings
from seesay.errors import UsageError
from seesay.generate.settings import CaptionerSettings
from seesay.training.settings import LoopSettings, from_zero
from seesay.unpaired.settings import ConceptSettings, JointSettings, TextSettings, WriterSettings

_TRUTHS = {**dict.fromkeys(["true", "yes", "on", "1"], True), **dict.fromkeys(["false", "no", "off", "0"], False)}
_WHOLE_RUN = ("encoder", "train_photos", "dev_photos")


@dataclass(frozen=True)
class Settings:
    encoder: str = ""
    """With none named, the base model's."""
    train_photos: int = from_zero(0)
    """At most this many of each data set, evenly spaced; 0 takes all."""
    dev_photos: int = from_zero(0)
    detector: DetectorSettings = field(default_factory=DetectorSettings)
    adapter: AdapterSettings = field(default_factory=AdapterSettings)
    aligner: AlignerSettings = field(default_factory=AlignerSettings)
    captioner: CaptionerSettings = field(default_factory=CaptionerSettings)
    concepts: ConceptSettings = field(default_factory=ConceptSettings)
    writer: WriterSettings = field(default_factory=WriterSettings)
    discriminator: LoopSettings = field(default_factory=LoopSettings)
    joint: JointSettings = field(default_factory=JointSettings)
    text: TextSettings = field(default_factory=TextSettings)


def changed(settings: Settings, stages: Sequence[str], changes: Mapping[str, object]) -> Settings:
    """`aligner.epochs` sets one stage's; a bare `epochs` sets it for each of `stages` that has it and is not named."""
    known = _known(settings, stages)
    for key, value in sorted(changes.items(), key=lambda change: "." in change[0]):
        prefix, _, name = key.lower().replace("-", "_").replace("optimizer", "optimiser").rpartition(".")
        if not (targets := [stage for stage, own in known if own == name and prefix in ("", stage)]):
            names = sorted({f"{stage}.{own}" if prefix and stage else own for stage, own in known})
            hint = f"did you mean {like[0]}?" if (like := get_close_matches(key, names, 1)) else "--list shows them"
            raise UsageError(f"this recipe has no setting {key!r}; {hint}")
        for stage in targets:
            new: dict[str, Any] = {name: _parse(key, str(value), known[stage, name])}
            new = {stage: replace(getattr(settings, stage), **new)} if stage else new
            settings = replace(settings, **new)
    return settings


def listed(settings: Settings, stages: Sequence[str]) -> dict[str, Any]:
    """Each setting's full key and its value."""
    return {
        f"{stage}.{name}" if stage else name: getattr(getattr(settings, stage) if stage else settings, name)
        for stage, name in _known(settings, stages)
    }


def _known(settings: Settings, stages: Sequence[str]) -> dict[tuple[str, str], Field]:
    whole_run = {("", setting.name): setting for setting in fields(settings) if setting.name in _WHOLE_RUN}
    return whole_run | {(stage, own.name): own for stage in stages for own in fields(getattr(settings, stage))}


def _parse(key: str, text: str, setting: Any) -> object:
    if setting.type is bool:
        if text.lower() not in _TRUTHS:
            raise UsageError(f"{key}={text}: give true or false")
        return _TRUTHS[text.lower()]
    if setting.type is str:
        if not (choices := setting.metadata.get("choices")):
            return text
        if text.lower() not in choices:
            raise UsageError(f"{key}={text}: choose from {', '.join(choices)}")
        return text.lower()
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
