"""Sharing work among the processes of one run. Every rank must make the same calls, in the same order.

With one process, each of these gives just what the plain call would.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed, nn
from torch.nn import functional

Item = TypeVar("Item")
Result = TypeVar("Result")


def count() -> int:
    return distributed.get_world_size() if distributed.is_available() and distributed.is_initialized() else 1


def own_rank() -> int:
    return distributed.get_rank() if count() > 1 else 0


def on_first(work: Callable[[], Result]) -> Result:
    """Only rank 0 does the work, and all get its result. Tensors in that must be on the CPU."""
    result: list[Any] = [None if own_rank() else work()]
    if count() > 1:
        distributed.broadcast_object_list(result)
    return result[0]


def from_each(own: Result) -> list[Result]:
    everyone = [own] * count()
    if count() > 1:
        distributed.all_gather_object(everyone, own)
    return everyone


def shared_map(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    shares = from_each([work(item) for item in items[own_rank() :: count()]])
    return [shares[at % count()][at // count()] for at in range(len(items))]


def averaging_gradients(model: nn.Module, loss: Callable[..., Result]) -> Callable[..., Result]:
    """Every rank starts from rank 0's weights, and `backward` on the loss leaves the mean of their gradients."""
    if count() == 1:
        return loss
    return nn.parallel.DistributedDataParallel(_Loss(model, loss), find_unused_parameters=True)


class Share:
    """This rank's part of a batch of `size`: `own` is its slice. A loss runs its network on that slice alone, and
    puts the results together with the other ranks', so that each ends with the whole batch's loss.

    A rank that is left nothing runs the first row and discards the result, to stay in step with the others.
    """

    def __init__(self, size: int) -> None:
        self._start, stop = (size * rank // count() for rank in (own_rank(), own_rank() + 1))
        self._length, self._after = stop - self._start, size - stop
        self.own = slice(self._start, stop) if self._length else slice(1)

    def gather(self, own: Tensor) -> Tensor:
        """From this rank's rows to the whole batch's."""
        if count() == 1:
            return own
        return _Sum.apply(functional.pad(own[: self._length], (0, 0) * (own.ndim - 1) + (self._start, self._after)))

    def sum(self, own: Tensor) -> Tensor:
        return own if count() == 1 else _Sum.apply(own * bool(self._length))

    def mean(self, own: Tensor, terms: int) -> Tensor:
        """From the mean of this rank's terms to the mean of all."""
        if count() == 1:
            return own
        total = own * terms if terms else own.nan_to_num() * 0
        total, every_term = self.sum(torch.stack([total, total.new_tensor(terms)]))
        return total / every_term


class _Sum(torch.autograd.Function):
    """Each rank's input bears on every rank's loss, so the gradients are summed as the values were."""

    @staticmethod
    def forward(context: Any, own: Tensor) -> Tensor:
        distributed.all_reduce(total := own.clone(memory_format=torch.contiguous_format))
        return total

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:  # type: ignore[override]
        return _Sum.forward(context, gradient)


class _Loss(nn.Module):
    """DistributedDataParallel watches `forward`, and a loss calls other methods of its network."""

    def __init__(self, model: nn.Module, loss: Callable[..., Any]) -> None:
        super().__init__()
        self.model, self.loss = model, loss

    def forward(self, *arguments: Any) -> Any:
        return self.loss(*arguments)
