"""Listening, and stopping cleanly."""

import asyncio
import errno
import logging
import signal
import socket
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import uvicorn

from seesay.api import Seesay
from seesay.errors import SeesayError, UsageError
from seesay.web.access import Access
from seesay.web.application import create_application
from seesay.web.site import Site

DEFAULT_PORT = 8335
_SECONDS_FOR_LAST_REQUESTS = 1


def serve(
    app: Seesay, folder: Path | None, host: str = "127.0.0.1", port: int | None = None, token: str | None = None
) -> None:
    """Print the page's URL, and serve it until Ctrl-C. `folder` is indexed meanwhile, and only it is shown."""
    with _signals_interrupting(), serving(app, folder, host, port, token) as url, suppress(KeyboardInterrupt):
        print(url, flush=True)
        while True:
            time.sleep(60)


@contextmanager
def serving(
    app: Seesay, folder: Path | None, host: str = "127.0.0.1", port: int | None = None, token: str | None = None
) -> Iterator[str]:
    """Serve from another thread while the block runs, and yield the page's URL."""
    access = Access(host, token)
    logging.getLogger("uvicorn.error").addFilter(_is_not_a_cancellation)
    with _listen(host, port) as listener, closing(Site(app, folder)) as site, ThreadPoolExecutor(1) as thread:
        config = uvicorn.Config(
            create_application(site, access),
            log_config=None,
            access_log=False,
            lifespan="off",
            ws="none",
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=_SECONDS_FOR_LAST_REQUESTS,
        )
        config.load()
        server, url = uvicorn.Server(config), access.url(listener.getsockname()[1])
        running = thread.submit(server.run, [listener])
        try:
            yield url
        finally:
            server.should_exit = True
            running.result()


@contextmanager
def _signals_interrupting() -> Iterator[None]:
    """A request to terminate unwinds as Ctrl-C does, so that uploads are removed."""
    with ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                restore.callback(signal.signal, number, signal.signal(number, signal.default_int_handler))
        yield


def _is_not_a_cancellation(record: logging.LogRecord) -> bool:
    """Requests that are still waiting when the server stops are cancelled, which deserves no traceback."""
    return not (record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError))


def _listen(host: str, port: int | None) -> socket.socket:
    if port is not None and not 0 <= port <= 65535:
        raise UsageError("a port is a number from 0 to 65535")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, DEFAULT_PORT if port is None else port), family=family)
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            raise SeesayError(f"cannot listen on {host}: {str(error.strerror).split(' (')[0].lower()}") from error
        if port is None:
            return _listen(host, 0)
        raise SeesayError(f"port {port} is in use; choose another, or leave it out to get a free one") from error
    # asyncio sets this only on its own sockets. Without it, each answer waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
