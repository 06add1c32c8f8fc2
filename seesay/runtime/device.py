"""Choosing a device without importing torch on machines that have no GPU."""

import ctypes
import os
import re
import sys

from seesay.errors import SeesayError, UsageError

PLAIN_CPU = "cpu-float32"
"""The modules as written, with no quantising: what the fast paths are measured against."""

_most_cores = 0


def choose_device(requested: str | None = None) -> str:
    """`cpu`, `cuda`, `cuda:N` or PLAIN_CPU. With no request, CUDA where it works."""
    requested = (requested or "auto").lower()
    if requested == "auto":
        return "cuda" if _gpu_count() else "cpu"
    if requested in ("cpu", PLAIN_CPU):
        return requested
    if not (match := re.fullmatch(r"cuda(?::(\d+))?", requested)):
        raise UsageError(f"unknown device {requested!r}; use cpu, cuda, cuda:N or {PLAIN_CPU}")
    if int(match[1] or 0) >= _gpu_count():
        raise SeesayError(f"device {requested} is not available on this machine; use --device cpu")
    return requested


def torch_device(device: str) -> str:
    return "cpu" if device == PLAIN_CPU else device


def core_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _most_cores or cores)


def share_the_machine(cores: int) -> None:
    """For a process that has only this many of the machine's cores to itself."""
    global _most_cores
    _most_cores = cores


def _gpu_count() -> int:
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return 0
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0
