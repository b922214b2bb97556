"""One long job in another process, while this one trains."""

from collections.abc import Callable
from contextlib import suppress
from multiprocessing import get_context
from multiprocessing.connection import Connection
from typing import Generic, TypeVar

import torch

from onmt_ext.errors import UsageError
from onmt_ext.processes import become_worker

T = TypeVar("T")


class Background(Generic[T]):
    """One long job, which has to be picklable."""

    def __init__(self, job: Callable[[], T]) -> None:
        self._job = job
        context = get_context("spawn")
        self._results, sender = context.Pipe(duplex=False)
        self._process = context.Process(target=_run, args=(job, sender), daemon=True)
        self._process.start()
        sender.close()

    def result(self) -> T:
        try:
            return self._results.recv()
        except (EOFError, OSError):  # it failed or was killed; here a fault can be reported
            return self._job()

    def cancel(self) -> None:
        self._process.kill()
        self._process.join()
        self._results.close()


def _run(job: Callable[[], object], sender: Connection) -> None:
    become_worker()
    torch.set_num_threads(1)
    with suppress(UsageError, OSError):
        sender.send(job())
