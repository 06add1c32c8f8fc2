"""All the settings of a run, and how `--set KEY=VALUE` changes them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

from seesay.align.settings import AdapterSettings, AlignerSettings
from seesay.detectors.settings import DetectorSettings
from seesay.errors import UsageError
from seesay.generate.settings import CaptionerSettings

_TRUTHS = {**dict.fromkeys(["true", "yes", "on", "1"], True), **dict.fromkeys(["false", "no", "off", "0"], False)}


@dataclass(frozen=True)
class Settings:
    encoder: str | None = None
    detector: DetectorSettings = field(default_factory=DetectorSettings)
    adapter: AdapterSettings = field(default_factory=AdapterSettings)
    aligner: AlignerSettings = field(default_factory=AlignerSettings)
    captioner: CaptionerSettings = field(default_factory=CaptionerSettings)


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
    if setting.type is bool:
        if text.lower() not in _TRUTHS:
            raise UsageError(f"{key}={text}: give true or false")
        return _TRUTHS[text.lower()]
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
