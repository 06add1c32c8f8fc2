"""A model folder holds three parts, each as NAME.json and NAME.safetensors."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from safetensors import numpy as safetensors_numpy

from seesay.errors import SeesayError
from seesay.locations import replacing
from seesay.runtime.network import fingerprint

if TYPE_CHECKING:
    from torch import nn

Module = TypeVar("Module", bound="nn.Module")

MODEL_FORMAT = 2
PART_NAMES = ("detector", "aligner", "captioner")
_NETWORK = "network."


@dataclass(frozen=True)
class Part:
    name: str
    reads: str
    """The fingerprint of the part, or for a detector the encoder, whose output this one was trained on."""
    config: dict[str, Any]
    """All that rebuilds the part, besides its weights."""
    trained: dict[str, Any]
    """For people: the data, the settings and the score on dev."""
    weights: bytes

    @classmethod
    def create(
        cls,
        name: str,
        reads: str,
        config: dict[str, Any],
        trained: dict[str, Any],
        network: nn.Module | None = None,
        arrays: Mapping[str, np.ndarray] = {},
    ) -> Part:
        state = network.state_dict() if network else {}
        everything = {**arrays, **{_NETWORK + key: value.cpu().numpy() for key, value in state.items()}}
        halved = {key: np.ascontiguousarray(value, np.float16) for key, value in everything.items()}
        return cls(name, reads, json.loads(json.dumps(config)), trained, safetensors_numpy.save(halved))

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.name, self.reads, self.config, self.weights_hash)

    @cached_property
    def weights_hash(self) -> str:
        return fingerprint(self.weights)

    @cached_property
    def arrays(self) -> dict[str, np.ndarray]:
        return safetensors_numpy.load(self.weights)

    def load_into(self, network: Module) -> Module:
        import torch

        state = {k.removeprefix(_NETWORK): v for k, v in self.arrays.items() if k.startswith(_NETWORK)}
        network.load_state_dict({key: torch.tensor(value) for key, value in state.items()})
        return network.eval()

    def save(self, folder: Path) -> None:
        record = {
            "format": MODEL_FORMAT,
            "fingerprint": self.fingerprint,
            "reads": self.reads,
            "trained": self.trained,
            "config": self.config,
        }
        with (
            replacing(folder / f"{self.name}.json") as record_file,
            replacing(folder / f"{self.name}.safetensors") as weights_file,
        ):
            weights_file.write_bytes(self.weights)
            record_file.write_text(json.dumps(record, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")


def load_part(folder: Path, name: str) -> Part | None:
    """The part, or None if the folder has none of that name."""
    path = folder / f"{name}.json"
    if not path.is_file():
        return None
    try:
        record = json.loads(path.read_bytes())
        if record["format"] > MODEL_FORMAT:
            raise SeesayError(f"{folder}: this model was made by a newer seesay; upgrade seesay to use it")
        if record["format"] < MODEL_FORMAT and name != "detector":
            raise SeesayError(f"{folder}: this {name} is from before seesay's first release; train it again")
        weights = path.with_suffix(".safetensors").read_bytes()
        part = Part(name, record["reads"], record["config"], record["trained"], weights)
        if part.fingerprint != record["fingerprint"]:
            raise ValueError("its weights and settings do not match its fingerprint")
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise SeesayError(f"{folder}: the {name} is damaged ({error})") from error
    return part
