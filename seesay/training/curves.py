"""An epoch's readings, one dictionary for each step: as curves for TensorBoard, and as a line for the log."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean

Readings = Sequence[Mapping[str, float]]


def draw_curves(folder: Path, first_step: int, readings: Readings) -> None:
    """These replace whatever an earlier run left from `first_step` on."""
    from torch.utils.tensorboard import SummaryWriter

    with SummaryWriter(str(folder), purge_step=first_step) as writer:
        for step, figures in enumerate(readings, first_step):
            for name, value in figures.items():
                writer.add_scalar(name, value, step)


def summary(readings: Readings) -> str:
    means = {name: fmean(step[name] for step in readings if name in step) for name in readings[-1]}
    return ", ".join(f"{name.replace('_', ' ')} {mean:.3f}" for name, mean in means.items())
