"""From a name such as `timm/densenet121.tv_in1k,side=128,weights=random` to an encoder."""

from __future__ import annotations

import json
import re
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from seesay.encoder.cnn import Architecture, CnnEncoder
from seesay.encoder.download import pretrained_folder, weights_file
from seesay.errors import SeesayError, UsageError
from seesay.locations import as_path
from seesay.runtime.network import fingerprint

if TYPE_CHECKING:
    from torch import nn

_RANDOM = "random"
_SIDES = range(16, 4097)
_IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225), "input_size": (3, 224, 224)}
_TIMM_KEYS = ("tag", "fixed_input_size", "num_classes", "first_conv", "classifier")


def split_options(name: str) -> tuple[str, dict[str, str]]:
    if Path(name).is_dir():
        return name, {}
    source, *options = re.split(r"[,?&](?=\w+=)", name)
    return source, {key: value for key, _, value in (option.partition("=") for option in options)}


def names_a_cnn(source: str) -> bool:
    if (config := as_path(source) / "config.json").is_file():
        return b'"architecture"' in config.read_bytes()
    return source.startswith(("timm/", "torchvision/"))


def load_cnn(source: str, options: dict[str, str], device: str) -> CnnEncoder:
    if unknown := options.keys() - {"side", "weights"}:
        raise UsageError(f"{source}: unknown option {min(unknown)!r}; an encoder takes side=PIXELS and weights=FILE")
    if (side := options.get("side")) is not None and not (side.isdecimal() and int(side) in _SIDES):
        raise UsageError(f"side={side}: give a whole number from {_SIDES[0]} to {_SIDES[-1]}")
    if options.get("weights", _RANDOM) != _RANDOM:
        options = options | {"weights": str(weights_file(options["weights"]))}
    if is_folder := as_path(source).is_dir():
        source = str(as_path(source).resolve())

    describe = _from_torchvision if source.startswith("torchvision/") and not is_folder else _from_timm
    architecture, published = describe(source, "weights" not in options)
    architecture = replace(architecture, side=int(side or architecture.side))
    file = published or (None if options["weights"] == _RANDOM else Path(options["weights"]))

    def build() -> nn.Module:
        from seesay.encoder.backbones import TokenNetwork
        from seesay.encoder.weights import read_weights

        return TokenNetwork(architecture, read_weights(file) if file else None)

    # Random weights are hashed too: another version of torch may draw others.
    weights = [file.read_bytes()] if file else [value.numpy().tobytes() for value in build().state_dict().values()]
    told_by_weights = published and architecture.library == "timm" and not architecture.ends_at_fc7
    described = "timm" if told_by_weights else asdict(architecture)
    hashed = fingerprint(described, architecture.side, architecture.mean, architecture.deviation, *weights)
    name = ",".join([source, *(f"{key}={value}" for key, value in sorted(options.items()))])
    return CnnEncoder(name, device, architecture, hashed, build)


def _from_timm(source: str, with_weights: bool) -> tuple[Architecture, Path | None]:
    if not Path(source).is_dir():
        if not with_weights:
            return _timm_architecture(_timm_registry(source)), None
        if "." not in source:
            source = _timm_registry(source)["pretrained_cfg"].get("hf_hub_id", source)
    try:
        folder = pretrained_folder(source, ["config.json", *["model.safetensors"] * with_weights])
    except SeesayError:
        if not Path(source).is_dir():
            _timm_registry(source)
        raise
    try:
        architecture = _timm_architecture(json.loads((folder / "config.json").read_bytes()))
    except (ValueError, KeyError, TypeError) as error:
        raise SeesayError(f"{source}: its config.json is not timm's ({error})") from error
    return architecture, folder / "model.safetensors" if with_weights else None


def _timm_registry(source: str) -> dict[str, Any]:
    """What the model's config.json would hold, from the tables within timm."""
    import timm

    name = source.removeprefix("timm/")
    try:
        if not (known := timm.is_model(name) and timm.get_pretrained_cfg(name)):
            raise RuntimeError(name)
    except RuntimeError:
        raise UsageError(f"timm has no model {name!r}; timm.list_pretrained() lists them") from None
    return {"architecture": name.partition(".")[0], "pretrained_cfg": known.to_dict(remove_null=True)}


def _timm_architecture(config: dict[str, Any]) -> Architecture:
    given = _IMAGENET | config.get("pretrained_cfg", config)
    kept = {key: given[key] for key in _TIMM_KEYS if key in given}
    side, arguments = given["input_size"][-1], config.get("model_args", {})
    return Architecture("timm", config["architecture"], side, given["mean"], given["std"], kept, arguments)


def _from_torchvision(source: str, with_weights: bool) -> tuple[Architecture, Path | None]:
    from torchvision import models

    from seesay.encoder.weights import torchvision_weights

    name = source.removeprefix("torchvision/")
    if name not in (known := models.list_models(models)):
        raise UsageError(f"torchvision has no model {name!r}; choose from {', '.join(known)}")
    weights = models.get_model_weights(name).DEFAULT
    reading = weights.transforms()
    architecture = Architecture("torchvision", name, reading.crop_size[0], reading.mean, reading.std)
    return architecture, torchvision_weights(weights, f"encoder={source},weights=FILE") if with_weights else None
