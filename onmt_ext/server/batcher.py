"""Requests that wait together are worked on together, by one thread."""

import asyncio
import math
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from onmt_ext.errors import UsageError
from onmt_ext.server.protocol import Item

Work = Callable[[Sequence[Item]], Sequence[Any]]  # one result an item; equal ones share a batch

# In `_size`: enough to sort by length and to keep the cores busy, and a few seconds of work.
_BATCH_SIZE = 1 << 16
_PART_IN_COMPANY = 1 << 12  # so that others wait only a moment for a part of a large request
_QUIET = 2  # seconds without company, after which parts are large again
_MOST_LARGE, _LEAST_SHARE = 3, 16  # large requests always leave a share of the queue to the rest
_LINE_SIZE = 16  # characters that take as long as having a line at all
_GATHERING = 0.01  # seconds


class QueueFullError(Exception):
    pass


@dataclass(eq=False)
class _Job:
    work: Work
    items: Sequence[Item]
    answer: asyncio.Future[Sequence[Any]]

    @cached_property
    def size(self) -> int:
        return sum(map(_size, self.items))


class Batcher:
    def __init__(self, max_lines: int) -> None:
        self._max_lines = max_lines
        self._share = max(max_lines // (_MOST_LARGE + 1), _LEAST_SHARE)
        self._counted: list[int] = []  # lines, for each request that is not yet answered
        self._last_company = -math.inf  # when there was last more than one
        self._waiting: deque[_Job] = deque()
        self._arrival = asyncio.Event()

    async def submit(self, work: Work, items: Sequence[Item]) -> Sequence[Any]:
        """A large request queues a part at a time, so that others need not wait for all of it."""
        lines = min(sum(item.lines for item in items), self._share)
        is_one_too_many = lines == self._share and self._counted.count(lines) >= _MOST_LARGE
        if is_one_too_many or sum(self._counted) + lines > self._max_lines:
            raise QueueFullError
        if self._counted:
            self._last_company = time.monotonic()
        self._counted.append(lines)
        results: list[Any] = []
        try:
            while len(results) < len(items):
                is_alone = (
                    len(self._counted) == 1 and time.monotonic() - self._last_company > _QUIET
                )
                size = _BATCH_SIZE if is_alone else _PART_IN_COMPANY
                results += await self._in_turn(work, _part(items, len(results), size))
        except UsageError as error:
            where = f"counting from item {len(results) + 1}, " if results else ""
            raise UsageError(f"{where}{error}") from None
        finally:
            self._counted.remove(lines)
        return results

    async def _in_turn(self, work: Work, items: Sequence[Item]) -> Sequence[Any]:
        job = _Job(work, items, asyncio.get_running_loop().create_future())
        self._waiting.append(job)
        self._arrival.set()
        try:
            return await job.answer
        finally:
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
        batch = [self._waiting.popleft()]
        size = batch[0].size
        for _ in range(len(self._waiting)):
            job = self._waiting.popleft()
            if job.work == batch[0].work and size + job.size <= _BATCH_SIZE:
                batch.append(job)
                size += job.size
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


def _size(item: Item) -> int:
    return len(item.src) + _LINE_SIZE * item.lines


def _part(items: Sequence[Item], start: int, size: int) -> Sequence[Item]:
    """At least one item, and then up to about this size."""
    end = start
    while end < len(items) and size > 0:
        size -= _size(items[end])
        end += 1
    return items[start:end]
