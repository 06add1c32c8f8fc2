"""Feng et al.'s rewards, and the returns made of them. Shapes are (captions, steps) unless said."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

_LARGEST_ADVANTAGE = 5


def adversarial_reward(realness: Tensor) -> Tensor:
    """log q_t"""
    return functional.logsigmoid(realness)


def concept_reward(mentions: Sequence[Mapping[int, int]], confidences: np.ndarray, steps: int) -> Tensor:
    """A detected concept's confidence, at its first mention. `mentions` are a Lexicon's, for each caption, and
    `confidences` (captions, concepts)."""
    rewards = np.zeros((len(mentions), steps), np.float32)
    for row, found in enumerate(mentions):
        rewards[row, list(found.values())] = confidences[row, list(found)]
    return torch.from_numpy(rewards)


def photo_distance(photos: Tensor, guessed: Tensor) -> Tensor:
    """d, from z and z' (captions, width), as (captions,). The reward is its negative."""
    return (photos - guessed).square().sum(-1)


def returns(rewards: Tensor, present: Tensor, discount: float, distances: Tensor) -> Tensor:
    """From each step on: the discounted rewards up to the caption's end, less its weighted distance."""
    steps = torch.arange(rewards.shape[1], device=rewards.device)
    later = (discount ** (steps[:, None] - steps).clamp_min(0)).tril()
    return (rewards * present) @ later - distances[:, None]


def advantages(sampled: Tensor, greedy: Tensor) -> Tensor:
    """Self-critic: the baseline is the greedy caption's return."""
    return (sampled - greedy).clamp(-_LARGEST_ADVANTAGE, _LARGEST_ADVANTAGE)
