"""Other processes, for text processing, which is Python and so cannot use threads."""

import os
import signal
import sys
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from itertools import islice
from multiprocessing import current_process, get_context, parent_process
from threading import Thread
from typing import Any, TypeVar

from onmt_ext.errors import UsageError
from onmt_ext.log import silence

T = TypeVar("T")
Job = TypeVar("Job")

_SECONDS_TO_REPAY_FORKING = 0.5
_MAX_WORKERS = 16  # one process reads the files and merges the results

_forked_work: Callable[[Any], Any]  # set in a worker only


def map_in_processes(
    work: Callable[[Job], T],
    jobs: Iterator[Job],
    count: int,
    cores: int | None = None,
    set_up: Callable[[], object] = lambda: None,
) -> Iterator[T]:
    """As `map`, over `count` jobs of like size. The first two show whether the rest need help.

    It takes every core unless told how many. Each worker first calls `set_up`.
    """
    seconds = 0.0
    for job in islice(jobs, 2):  # the first also loads dictionaries, which a fork then has
        began = time.perf_counter()
        result = work(job)
        seconds = time.perf_counter() - began
        yield result
    can_fork = sys.platform == "linux" and not current_process().daemon
    workers = min(cores or len(os.sched_getaffinity(0)), _MAX_WORKERS) if can_fork else 1
    if workers == 1 or seconds * (count - 2) < _SECONDS_TO_REPAY_FORKING:
        yield from map(work, jobs)
        return
    pool = ProcessPoolExecutor(workers, get_context("fork"), _adopt, (work, set_up))
    pending: deque[Future[T]] = deque()
    try:
        with warnings.catch_warnings(action="ignore"):  # of threads, whose locks no worker takes
            pool.submit(int)  # which forks
        for job in jobs:
            pending.append(pool.submit(_do, job))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
    except BrokenProcessPool:
        raise UsageError("a process that shared the work was killed, perhaps for memory") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _adopt(work: Callable[[Any], Any], set_up: Callable[[], object]) -> None:
    global _forked_work
    _forked_work = work
    become_worker()
    set_up()


def _do(job: Any) -> Any:
    return _forked_work(job)


def become_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to answer
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    end_with_parent()
    silence()


def end_with_parent() -> None:
    """In a child process: take the parent's death, even by `kill -9`, as a SIGTERM."""

    def watch() -> None:
        if parent := parent_process():
            parent.join()
            os.kill(os.getpid(), signal.SIGTERM)

    Thread(target=watch, daemon=True).start()
