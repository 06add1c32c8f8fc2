"""Joining a Ray cluster, or starting one that keeps to this machine."""

import logging
import os
import re
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from importlib.util import find_spec
from typing import Any
from unittest import mock

from seesay.errors import SeesayError, UsageError

LOCAL = "local"

_SECONDS_TO_ANSWER = 10
_HTTP2_GREETING, _HTTP2_SETTINGS = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", b"\4"
_OBJECT_STORE_BYTES = 1 << 30
_NO_STATISTICS = {"RAY_USAGE_STATS_ENABLED": "0"}


def require_cluster(address: str) -> None:
    """Ray itself would retry a wrong address for minutes."""
    parts = re.fullmatch(r"\[?([\w.:-]+)\]?:(\d{1,5})", address)
    if address not in (LOCAL, "auto") and not (parts and int(parts[2]) < 2**16):
        raise UsageError("Ray's address is HOST:PORT of the head node, auto or local; run seesay on one of its nodes")
    if not all(map(find_spec, ("ray", "pyarrow", "pandas"))):
        raise SeesayError('--ray needs Ray Data: pip install "ray[data]"')
    if not parts:
        return
    try:
        with socket.create_connection((parts[1], int(parts[2])), _SECONDS_TO_ANSWER) as head:
            if os.environ.get("RAY_USE_TLS", "0").lower() in ("1", "true"):
                return
            head.sendall(_HTTP2_GREETING)
            if head.recv(4)[3:] != _HTTP2_SETTINGS:
                raise OSError("something else listens there; the head's port is usually 6379")
    except OSError as error:
        raise SeesayError(f"no Ray cluster answers at {address}: {(error.strerror or str(error)).lower()}") from error


@contextmanager
def connected(address: str) -> Iterator[None]:
    """A program that has already called `ray.init` keeps its connection."""
    import ray

    # Ray Data gathers statistics of its own, and reads this switch at each run.
    with mock.patch.dict(os.environ, _NO_STATISTICS), ExitStack() as joined:
        if not ray.is_initialized():
            joined.callback(ray.shutdown)
            _join(address)
        yield


def _join(address: str) -> None:
    import ray

    options: dict[str, Any] = {"log_to_driver": False, "logging_level": logging.ERROR}
    if address == LOCAL:
        options |= {"include_dashboard": False, "object_store_memory": _OBJECT_STORE_BYTES}
    try:
        with private_nodes() if address == LOCAL else nullcontext():
            ray.init(address, **options)
    except Exception as error:  # Ray raises built-in errors of many types.
        raise SeesayError(f"cannot use Ray at {address}: {' '.join(str(error).split())}") from error


@contextmanager
def private_nodes() -> Iterator[None]:
    """Nodes that start in this block listen on loopback only, and send nothing anywhere."""
    from ray._private import node, ray_constants

    switches = _NO_STATISTICS | {
        # The switch for Windows and macOS is the only one by which Ray takes loopback for its own address.
        ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0",
        # At Ray's default of 15, workers starve on a busy machine.
        "RAY_worker_niceness": "0",
    }
    with (
        mock.patch.dict(os.environ, switches),
        mock.patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        # With dashboard and statistics off, this process still starts, to ask the clouds' metadata addresses
        # which cloud it is in. Ray has no setting against that.
        mock.patch.object(node.Node, "start_api_server"),
    ):
        yield
