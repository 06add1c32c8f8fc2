"""Keeping the libraries' thread pools out of one another's way on a CPU."""

import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cache
from typing import Any


class _OneThread:
    """BLAS's limit is the whole process's, so the last caller to leave lifts it. OpenMP's is each thread's own."""

    def __init__(self) -> None:
        self._lock, self._callers, self._limit = threading.Lock(), 0, ExitStack()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        blas, openmp = _pools("faiss" in sys.modules)
        with self._lock:
            if not self._callers:
                self._limit.enter_context(blas.limit(limits=1))
            self._callers += 1
        try:
            with openmp.limit(limits=1):
                yield
        finally:
            with self._lock:
                self._callers -= 1
                if not self._callers:
                    self._limit.close()


_one_thread = _OneThread()


def small_products_on_one_thread(device: str) -> AbstractContextManager:
    """numpy's and FAISS's threads spin after each product, which halves the speed of the encoder that runs next."""
    return _one_thread() if device == "cpu" else nullcontext()


@cache
def _pools(faiss_is_loaded: bool) -> tuple[Any, Any]:
    """Finding the pools takes milliseconds, so it is done again only when FAISS has brought its own."""
    from threadpoolctl import ThreadpoolController

    pools = ThreadpoolController()
    return pools.select(threading_layer="pthreads"), pools.select(user_api="openmp")
