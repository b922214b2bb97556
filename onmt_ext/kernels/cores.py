"""Independent jobs, each on its own share of the cores."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import torch

_MAX_WORKERS = 8  # more would queue for the interpreter
_JOBS_TO_BALANCE = 3  # for each worker, or one would idle while another ends a long job


def gains_by_threads(device: torch.device) -> bool:
    """A GPU takes its jobs in turn, however many threads give them."""
    return device.type == "cpu"


def map_on_cores[Job, Result](
    work: Callable[[Job], Result], jobs: Sequence[Job]
) -> Iterator[Result]:
    """As `map`. Cores that share one job all wait for its Python and its small operations."""
    cores = torch.get_num_threads()
    most = min(cores, _MAX_WORKERS, len(jobs) // _JOBS_TO_BALANCE)
    workers = max((n for n in range(1, most + 1) if cores % n == 0), default=1)
    if workers == 1:
        yield from map(work, jobs)
        return
    pool = ThreadPoolExecutor(workers, initializer=_use_cores, initargs=(cores // workers,))
    try:
        yield from pool.map(work, jobs)
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(cores)  # it is also the default for threads yet to start


def _use_cores(count: int) -> None:
    torch.get_num_threads()  # a thread takes the default at its first call, which would undo ours
    torch.set_num_threads(count)
