"""The training loop that every model goes through."""

import json
import logging
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel

from seesay.errors import SeesayError
from seesay.locations import replacing
from seesay.progress import progress_bar
from seesay.training import ranks
from seesay.training.curves import drawing_curves, summary
from seesay.training.settings import LoopSettings

log = logging.getLogger(__name__)
Model = TypeVar("Model", bound=nn.Module)

_OPTIMISERS: dict[str, Callable[..., torch.optim.Optimizer]] = {
    "adamw": partial(torch.optim.AdamW, betas=(0.9, 0.98), fused=True),
    "adam": partial(torch.optim.Adam, fused=True),
    "sgd": partial(torch.optim.SGD, momentum=0.9),
    "rmsprop": torch.optim.RMSprop,
    "adagrad": torch.optim.Adagrad,
}


@dataclass(frozen=True)
class Task(Generic[Model]):
    name: str
    model: Model
    examples: int
    loss: Callable[[np.ndarray, np.random.Generator], Tensor | Iterator[Tensor]]
    """The model's loss on the examples with these numbers. Of several, each is descended before the next is made.

    Under torchrun every rank is given the whole batch and the same generator, and gives the whole batch's loss, as
    one tensor. `ranks.Share` divides the work."""
    dev_score: Callable[[Model], float] | None = None
    """Higher is better. With none, the last epoch is kept."""
    order: Callable[[np.random.Generator], np.ndarray] | None = None
    """An epoch's example numbers, where a shuffle will not do."""
    paces: Mapping[str, float] = field(default_factory=dict)
    """Shares of the learning rate for the weights of these names, which then do not decay."""
    readings: dict[str, float] = field(default_factory=dict)
    """`loss` may leave other figures of its batch here, to be drawn as curves."""


@contextmanager
def tensor_cores() -> Iterator[None]:
    """Let a GPU multiply in TF32. The networks are small and recurrent, so half precision would add only risk."""
    before, torch.backends.cuda.matmul.allow_tf32 = torch.backends.cuda.matmul.allow_tf32, True
    try:
        yield
    finally:
        torch.backends.cuda.matmul.allow_tf32 = before


@tensor_cores()
def fit(task: Task[Model], settings: LoopSettings, checkpoint: Path, curves: Path | None = None) -> float:
    """Leave the best epoch's averaged weights in `task.model`, and return their score on dev.

    A run that finds its checkpoint goes on from there, and ends just as an unbroken one would. `curves` is a
    folder for TensorBoard. Under torchrun only rank 0 touches either, and scores dev.
    """
    model = task.model
    batches = math.ceil(task.examples / settings.batch_size)
    optimiser = make_optimiser(model, settings, task.paces)
    averaged = _moving_average(model, horizon=max(1.0, batches * settings.epochs / 10))
    best = _copy_state(model)
    done, best_score = 0, -math.inf
    if saved := ranks.on_first(partial(_read, checkpoint)):
        best, done, best_score = _restore(*saved, model, averaged, optimiser)
        log.info("Resuming the %s after epoch %d of %d.", task.name, done, settings.epochs)
    del saved
    task = replace(task, loss=ranks.averaging_gradients(model, task.loss))

    with drawing_curves(None if ranks.own_rank() else curves, done * batches) as draw:
        for epoch in range(done, settings.epochs):
            title = f"Training the {task.name}, epoch {epoch + 1}/{settings.epochs}"
            readings = []
            for step in _steps(task, settings, epoch, optimiser, title):
                averaged.update_parameters(model)
                readings.append(step)
            if ranks.own_rank():
                continue

            with torch.inference_mode():
                score = task.dev_score(averaged.module.eval()) if task.dev_score else 0.0  # type: ignore[arg-type]
            if score >= best_score:
                best, best_score = _copy_state(averaged.module), score
            if task.dev_score:
                readings[-1]["dev_score"] = score
            draw(readings)
            _save(checkpoint, model, averaged, optimiser, best, {"epoch": epoch + 1, "score": best_score})
            log.info("%s: %s", title, summary(readings))

    best, best_score = ranks.on_first(lambda: (best, best_score))
    model.load_state_dict(best)
    model.eval()
    return best_score


def _steps(
    task: Task, settings: LoopSettings, epoch: int, optimiser: torch.optim.Optimizer, title: str
) -> Iterator[dict[str, float]]:
    """Descend on each of an epoch's batches, and give its readings."""
    random = np.random.default_rng([settings.seed, epoch])
    torch.manual_seed(int(random.integers(2**31)) + ranks.own_rank())
    task.model.train()
    batches = math.ceil(task.examples / settings.batch_size)
    order, random = ranks.on_first(
        lambda: (task.order(random) if task.order else random.permutation(task.examples), random)
    )
    for batch, rows in enumerate(progress_bar(title, np.array_split(order, batches))):
        progress = (epoch * batches + batch + 0.5) / (settings.epochs * batches)
        rate = settings.learning_rate * min(progress / 0.04, 1, (1.02 - progress) / 0.7)
        for group in optimiser.param_groups:
            group["lr"] = rate * group["pace"]
        losses, total = task.loss(rows, random), 0.0
        for loss in [losses] if isinstance(losses, Tensor) else losses:
            if not math.isfinite(total := total + loss.item()):
                raise SeesayError(
                    f"the {task.name}'s loss became {total} in epoch {epoch + 1}; try a lower learning_rate"
                )
            descend(loss, task.model, optimiser, settings.clip_each)
        yield {"loss": total, **task.readings}


def make_optimiser(model: nn.Module, settings: LoopSettings, paces: Mapping[str, float] = {}) -> torch.optim.Optimizer:
    alike: dict[tuple[float, float], list[Tensor]] = {}
    for name, weights in model.named_parameters():
        decays = settings.optimiser == "adamw" and weights.ndim > 1 and name not in paces
        decay = settings.weight_decay if decays else 0.0
        alike.setdefault((paces.get(name, 1.0), decay), []).append(weights)
    groups = [{"params": weights, "pace": pace, "weight_decay": decay} for (pace, decay), weights in alike.items()]
    return _OPTIMISERS[settings.optimiser](groups, settings.learning_rate)


def descend(loss: Tensor, model: nn.Module, optimiser: torch.optim.Optimizer, clip_each: float = 0.0) -> None:
    optimiser.zero_grad()
    loss.backward()
    if clip_each:
        nn.utils.clip_grad_value_(model.parameters(), clip_each)
    else:
        nn.utils.clip_grad_norm_(model.parameters(), 2.0)
    optimiser.step()


def _moving_average(model: nn.Module, horizon: float) -> AveragedModel:
    def update(averages: Any, weights: Any, count: Tensor | int) -> None:
        torch._foreach_lerp_(averages, weights, 1 / min(horizon, 1 + int(count) / 4))

    return AveragedModel(model, multi_avg_fn=update)


def _copy_state(model: nn.Module) -> dict[str, Tensor]:
    return {name: value.detach().to("cpu", copy=True) for name, value in model.state_dict().items()}


def _save(
    path: Path,
    model: nn.Module,
    averaged: AveragedModel,
    optimiser: torch.optim.Optimizer,
    best: dict[str, Tensor],
    progress: dict[str, float],
) -> None:
    groups = {"model": model.state_dict(), "averaged": averaged.state_dict(), "best": best}
    groups |= {str(number): state for number, state in optimiser.state_dict()["state"].items()}
    tensors = {f"{g}/{name}": t.cpu().clone().contiguous() for g in groups for name, t in groups[g].items()}
    with replacing(path) as scratch:
        save_file(tensors, scratch, {"progress": json.dumps(progress)})


def _read(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]] | None:
    if not path.exists():
        return None
    with safe_open(path, "pt") as file:
        return load_file(path), json.loads(file.metadata()["progress"])


def _restore(
    tensors: dict[str, Tensor],
    progress: dict[str, Any],
    model: nn.Module,
    averaged: AveragedModel,
    optimiser: torch.optim.Optimizer,
) -> tuple[dict[str, Tensor], int, float]:
    groups: dict[str, dict[str, Tensor]] = {}
    for key, tensor in tensors.items():
        group, name = key.split("/", 1)
        groups.setdefault(group, {})[name] = tensor
    model.load_state_dict(groups.pop("model"))
    averaged.load_state_dict(groups.pop("averaged"))
    best = groups.pop("best")
    optimiser.load_state_dict({**optimiser.state_dict(), "state": {int(n): s for n, s in groups.items()}})
    return best, progress["epoch"], progress["score"]
