"""Queues for slow work. Each has its own few threads, so memory is bounded and no kind of work waits for another."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from starlette.requests import ClientDisconnect, Request

Result = TypeVar("Result")


class Lane:
    def __init__(self, name: str, width: int) -> None:
        self._threads = ThreadPoolExecutor(width, name)
        self._turns = asyncio.Semaphore(width)

    async def run(self, request: Request, work: Callable[[], Result]) -> Result:
        """Work that nobody waits for by its turn, such as a half-typed query, is not done."""
        async with self._turns:
            if await request.is_disconnected():
                raise ClientDisconnect
            return await asyncio.wrap_future(self._threads.submit(work))

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
