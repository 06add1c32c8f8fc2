"""Keeping the libraries' thread pools out of one another's way on a CPU."""

import sys
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any


def small_products_on_one_thread(device: str) -> AbstractContextManager:
    """numpy's and FAISS's threads spin after each product, which halves the speed of the encoder that runs next."""
    return _pools("faiss" in sys.modules).limit(limits=1) if device == "cpu" else nullcontext()


@cache
def _pools(faiss_is_loaded: bool) -> Any:
    """Finding the pools takes milliseconds, so it is done again only when FAISS has brought its own."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
