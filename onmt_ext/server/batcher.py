"""Requests that wait together are worked on together, by one thread."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

Work = Callable[[Sequence[Any]], Sequence[Any]]  # one result an item; equal ones share a batch

_BATCH_LINES = 256  # past this, a batch takes no further request
_GATHERING = 0.01  # seconds


class QueueFullError(Exception):
    pass


@dataclass(eq=False)
class _Job:
    work: Work
    items: Sequence[Any]
    lines: int
    answer: asyncio.Future[Sequence[Any]]


class Batcher:
    def __init__(self, max_lines: int) -> None:
        self._max_lines = max_lines
        self._lines = 0  # accepted and not yet answered
        self._waiting: deque[_Job] = deque()
        self._arrival = asyncio.Event()

    async def submit(self, work: Work, items: Sequence[Any], lines: int) -> Sequence[Any]:
        if self._lines + lines > self._max_lines:
            raise QueueFullError
        job = _Job(work, items, lines, asyncio.get_running_loop().create_future())
        self._lines += lines
        self._waiting.append(job)
        self._arrival.set()
        try:
            return await job.answer
        finally:
            self._lines -= lines
            if job.answer.cancelled() and job in self._waiting:  # its client has gone
                self._waiting.remove(job)

    async def run(self) -> None:
        with ThreadPoolExecutor(1) as thread:
            while True:
                await self._until_waiting(1)
                batch = self._take()
                await self._answer(batch, thread)
                # Clients that were just answered may be about to ask again. Without a pause for
                # them, they would take turns with the others in batches of half the size.
                with suppress(TimeoutError):
                    async with asyncio.timeout(_GATHERING):
                        await self._until_waiting(len(self._waiting) + len(batch))

    async def _until_waiting(self, count: int) -> None:
        while len(self._waiting) < count:
            self._arrival.clear()
            await self._arrival.wait()

    def _take(self) -> list[_Job]:
        """The oldest job, and those like it."""
        work, batch, lines = self._waiting[0].work, [], 0
        for _ in range(len(self._waiting)):
            job = self._waiting.popleft()
            if job.work == work and lines < _BATCH_LINES:
                batch.append(job)
                lines += job.lines
            else:
                self._waiting.append(job)
        return batch

    async def _answer(self, batch: list[_Job], thread: ThreadPoolExecutor) -> None:
        items = [item for job in batch for item in job.items]
        try:
            results = await asyncio.wrap_future(thread.submit(batch[0].work, items))
        except Exception as error:
            if len(batch) > 1:  # halving finds the one at fault, and spares its batch mates
                await self._answer(batch[: len(batch) // 2], thread)
                await self._answer(batch[len(batch) // 2 :], thread)
            elif not batch[0].answer.done():
                batch[0].answer.set_exception(error)
            return
        start = 0
        for job in batch:
            if not job.answer.done():
                job.answer.set_result(results[start : start + len(job.items)])
            start += len(job.items)
