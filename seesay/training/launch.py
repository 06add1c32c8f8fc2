"""Joining the other processes that torchrun started, and ending together with them."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta

import torch
from torch import distributed

from seesay.errors import SeesayError, UsageError
from seesay.runtime.device import choose_device

_PATIENCE = timedelta(days=7)
"""The others wait while one fills a cache or scores dev. One that dies is noticed by its closed connection."""
_FAILURE = "seesay-failure"


def launched_rank() -> int | None:
    """This process's number, if it was started as one of several."""
    return int(os.environ["RANK"]) if "RANK" in os.environ and os.environ.get("WORLD_SIZE", "1") != "1" else None


def own_device(requested: str | None) -> str:
    device = choose_device(requested)
    if launched_rank() is None or not device.startswith("cuda"):
        return device
    if device != "cuda":
        raise UsageError("under torchrun each process takes its own GPU; give --device cuda and CUDA_VISIBLE_DEVICES")
    return choose_device(f"cuda:{os.environ.get('LOCAL_RANK', 0)}")


@contextmanager
def joined(device: str) -> Iterator[None]:
    """Inside, `ranks` reaches the others, and only rank 0 logs. A caller's own process group is used as it is."""
    rank = launched_rank()
    if rank is None or distributed.is_initialized():
        yield
        return
    on_gpu, log = device.startswith("cuda"), logging.getLogger("seesay")
    if on_gpu:
        torch.cuda.set_device(device)
    try:
        distributed.init_process_group("cpu:gloo,cuda:nccl" if on_gpu else "gloo", timeout=_PATIENCE)
    except (ValueError, RuntimeError) as error:
        raise SeesayError(f"RANK and WORLD_SIZE are set, but the others cannot be joined: {error}") from error
    with ExitStack() as leaving:
        leaving.callback(log.setLevel, log.level)
        log.setLevel(logging.ERROR if rank else log.level)
        if not on_gpu:  # After a failure, NCCL would wait here for the others.
            leaving.callback(distributed.destroy_process_group)
        with _failing_together(rank):
            yield
        if on_gpu:
            distributed.destroy_process_group()


@contextmanager
def _failing_together(rank: int) -> Iterator[None]:
    """A rank that fails leaves word of why, which the others give in place of a broken connection's traceback."""
    store = distributed.group.WORLD.get_group_store()  # type: ignore[union-attr]
    store.delete_key(_FAILURE)  # torchrun's store outlives a restart.
    distributed.all_reduce(torch.zeros(1))
    try:
        yield
    except BaseException as error:
        if not _is_lost_contact(error):
            with suppress(RuntimeError):
                store.set(
                    _FAILURE, f"rank {rank} stopped: {str(error) or repr(error)}".encode(errors="replace").decode()
                )
            raise
        cause = f"rank {rank} lost contact with another; run the command again to go on"
        with suppress(RuntimeError):
            cause = store.get(_FAILURE).decode() if store.check([_FAILURE]) else cause
        raise SeesayError(cause) from error


def _is_lost_contact(error: BaseException) -> bool:
    return isinstance(error, distributed.DistError) or (isinstance(error, RuntimeError) and "gloo" in str(error))
