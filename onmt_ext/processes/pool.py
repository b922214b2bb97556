"""Text processing on several cores. It is Python, and so cannot use threads."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Future
from itertools import islice
from pickle import PicklingError
from typing import Any

from onmt_ext.errors import UsageError
from onmt_ext.processes.parcel import ONE_THREAD, Parcel

_SECONDS_TO_START = 0.25  # a worker, before it loads what the work needs
_MAX_WORKERS = 16  # one process reads the files and merges the results

_work: Callable[[Any], Any]  # set in a worker only


def map_in_processes[Job, Result](
    work: Callable[[Job], Result], jobs: Iterator[Job], count: int, cores: int | None = None
) -> Iterator[Result]:
    """As `map`, over `count` jobs of like size. The first two show whether the rest need help.

    It takes every core unless told how many. Each worker gets a copy of `work`.
    """
    seconds = []
    for job in islice(jobs, 2):
        began = time.perf_counter()
        result = work(job)
        seconds.append(time.perf_counter() - began)
        yield result
    # The first job also loaded dictionaries, which each worker would have to load again.
    if len(seconds) < 2 or cores == 1 or not _repays(seconds[0], seconds[1] * (count - 2)):
        yield from map(work, jobs)
    else:
        yield from _in_workers(work, jobs, cores)


def _repays(first_job: float, remaining: float) -> bool:
    """Whether two workers would end sooner than this process alone. Both are in seconds."""
    return _SECONDS_TO_START + first_job < remaining / 2


def _in_workers[Job, Result](
    work: Callable[[Job], Result], jobs: Iterator[Job], cores: int | None
) -> Iterator[Result]:
    import loky  # slow to load

    workers = min(cores or loky.cpu_count(), _MAX_WORKERS)
    try:
        parcel = Parcel(work) if workers > 1 else None
    except (PicklingError, TypeError):  # a plug-in holds something that cannot be copied
        parcel = None
    if parcel is None:
        yield from map(work, jobs)
        return
    pool = loky.ProcessPoolExecutor(workers, initializer=_adopt, initargs=(parcel,), env=ONE_THREAD)
    pending: deque[Future[Result]] = deque()
    try:
        for job in jobs:
            pending.append(pool.submit(_do, job))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
    except BrokenExecutor:
        raise UsageError("a process that shared the work was killed, perhaps for memory") from None
    finally:
        for future in pending:
            future.cancel()
        pool.shutdown()
        parcel.close()


def _adopt(parcel: Parcel[Callable[[Any], Any]]) -> None:
    global _work
    _work = parcel.open_as_worker()


def _do(job: Any) -> Any:
    return _work(job)
