"""An epoch's readings, one dictionary for each step: as curves for TensorBoard, and as a line for the log."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from statistics import fmean

Readings = Sequence[Mapping[str, float]]


@contextmanager
def drawing_curves(folder: Path | None, first_step: int) -> Iterator[Callable[[Readings], None]]:
    """What is drawn replaces whatever an earlier run left from `first_step` on.

    One file serves all epochs, since TensorBoard may read files of the same second out of order, and drop points.
    """
    if not folder:
        yield lambda _: None
        return
    from torch.utils.tensorboard import SummaryWriter

    steps = count(first_step)

    def draw(readings: Readings) -> None:
        for figures, step in zip(readings, steps, strict=False):
            for name, value in figures.items():
                writer.add_scalar(name, value, step)
        writer.flush()

    with SummaryWriter(str(folder), purge_step=first_step) as writer:
        yield draw


def summary(readings: Readings) -> str:
    means = {name: fmean(step[name] for step in readings if name in step) for name in readings[-1]}
    return ", ".join(f"{name.replace('_', ' ')} {mean:.3f}" for name, mean in means.items())
