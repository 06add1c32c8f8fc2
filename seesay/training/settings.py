"""The settings of the training loop, and the kinds of value that any setting may take."""

import math
from dataclasses import dataclass, field
from typing import Any


def one_of(*choices: str) -> Any:
    """The first is the default."""
    return field(default=choices[0], metadata={"choices": choices})


def from_zero(default: float, below: float = math.inf) -> Any:
    """Other numbers must be above zero."""
    return field(default=default, metadata={"range": (0, below)})


@dataclass(frozen=True)
class LoopSettings:
    epochs: int = 10
    batch_size: int = 32
    """In photos."""
    optimiser: str = one_of("adamw", "adam", "sgd", "rmsprop", "adagrad")
    learning_rate: float = 2e-3
    weight_decay: float = from_zero(0.1)
    """AdamW's alone."""
    clip_each: float = from_zero(0.0)
    """Clip each element of the gradient to this. At 0, its whole length is clipped to 2."""
    seed: int = from_zero(0)


@dataclass(frozen=True)
class SightSettings(LoopSettings):
    """For a part that reads the encoder's vectors, and so can tune it."""

    finetune: bool = False
    encoder_pace: float = 0.1
    """The encoder's share of the learning rate."""
    augment: bool = True
    frozen_epochs: int = from_zero(0)
    """Before `epochs` of fine-tuning, this many on the frozen encoder's cached vectors."""
