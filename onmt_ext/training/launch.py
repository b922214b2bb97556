"""Starts a run's processes: one, those of `world_size` and `gpu_ranks`, or those of torchrun."""

import logging
import os
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from functools import partial
from multiprocessing.connection import Connection, wait
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import torch
import torch.distributed as dist

from onmt_ext.config.training import LaunchConfig
from onmt_ext.errors import UsageError
from onmt_ext.kernels.gpus import find_gpu, refuse_on_mps
from onmt_ext.kernels.memory import out_of_memory_as
from onmt_ext.kernels.runtime import select_device
from onmt_ext.log import logger, silence, start_logging
from onmt_ext.processes.parcel import Parcel
from onmt_ext.training.process_group import ProcessGroup, ProcessLostError
from onmt_ext.training.signals import StopRequest

Work = Callable[[ProcessGroup, StopRequest], bool]  # False if a signal cut it short

_LOOPBACK = ("localhost", "127.0.0.1")
_INTERRUPTED = 128 + signal.SIGINT
_SEVERAL = "a world_size above 1 with gpu_ranks"
_NO_ROOM = (
    "out of memory for the model or the corpus; lower hidden_size, layers or the vocabulary sizes"
)


class _Seat(NamedTuple):
    rank: int
    local_index: int
    address: str | Path  # where the processes meet: a URL, or a file if all are on this machine


def launch(work: Work, config: LaunchConfig, owns_signals: bool) -> bool:
    """Run `work` in each of this machine's processes."""
    work, stop = partial(_explaining_memory, work), StopRequest(owns_signals)
    if dist.is_torchelastic_launched():
        world_size, rank, index = (int(os.environ[k]) for k in ("WORLD_SIZE", "RANK", "LOCAL_RANK"))
        if rank and owns_signals:
            silence()
        return work(_join(config.but(world_size=world_size), _Seat(rank, index, "env://")), stop)
    if config.world_size == 1 and len(config.gpu_ranks) < 2:
        return work(ProcessGroup(select_device(next(iter(config.gpu_ranks), None))), stop)
    _check_ranks(config)
    with TemporaryDirectory() as folder:
        address: str | Path = f"tcp://{config.master_ip}:{config.master_port}"
        if len(config.ranks) == config.world_size:  # then nothing need listen to the network
            address = Path(folder, "meeting")
        seats = [_Seat(rank, index, address) for index, rank in enumerate(config.ranks)]
        return _supervise(work, config, seats, stop)


def _explaining_memory(work: Work, group: ProcessGroup, stop: StopRequest) -> bool:
    with out_of_memory_as(UsageError, _NO_ROOM):
        return work(group, stop)


def _check_ranks(config: LaunchConfig) -> None:
    ranks, size = config.ranks, config.world_size
    if len(set(ranks)) < len(ranks) or not set(ranks) <= set(range(size)):
        raise UsageError(f"gpu_ranks must be distinct and below world_size, {size}")
    if len(ranks) < size and config.master_ip in _LOOPBACK:
        raise UsageError(
            f"world_size is {size}, but gpu_ranks has {len(ranks)}; "
            "if the rest are on other machines, set master_ip"
        )
    if config.gpu_ranks:
        refuse_on_mps(find_gpu(0), _SEVERAL)
        find_gpu(len(ranks) - 1)


def _supervise(work: Work, config: LaunchConfig, seats: list[_Seat], stop: StopRequest) -> bool:
    parcel = Parcel(work)
    threads, logs = max(1, torch.get_num_threads() // len(seats)), logger.isEnabledFor(logging.INFO)
    pipes = [parcel.context.Pipe(duplex=False) for _ in seats]
    children = [
        parcel.context.Process(target=_child, args=(parcel, config, seat, threads, logs, sender))
        for seat, (_, sender) in zip(seats, pipes, strict=True)
    ]
    for child in children:
        child.start()
    with stop.listening(parcel.close):
        try:
            (ended, *_) = wait([child.sentinel for child in children])
            first = next(child for child in children if child.sentinel == ended)
            first.join()
            if not first.exitcode:  # otherwise the rest may be waiting to meet it
                for child in children:
                    child.join()
        finally:
            parcel.close()
            for child in children:
                child.join()
    reported = [errors.recv() for errors, _ in pipes if errors.poll()]
    if causes := [error for error in reported if not isinstance(error, ProcessLostError)]:
        raise causes[0]
    codes = [child.exitcode for child in children]
    if not any(codes) or stop.made or first.exitcode == _INTERRUPTED:
        return not any(codes)
    raise reported[0] if reported else UsageError(f"the processes ended with the statuses {codes}")


def _child(
    parcel: Parcel[Work],
    config: LaunchConfig,
    seat: _Seat,
    threads: int,
    logs: bool,
    errors: Connection,
) -> None:
    torch.set_num_threads(threads)
    if seat.rank:
        silence()
    elif logs:
        start_logging()
    if isinstance(seat.address, Path):
        for library in ("GLOO", "NCCL"):
            os.environ.setdefault(f"{library}_SOCKET_IFNAME", socket.if_indextoname(1))  # loopback
    with suppress(KeyboardInterrupt):
        try:
            if parcel.open()(_join(config, seat), StopRequest(owns_signals=True)):
                dist.destroy_process_group()
                return
        except (UsageError, OSError) as error:
            errors.send(error)
            sys.exit(1)
    sys.exit(_INTERRUPTED)


def _join(config: LaunchConfig, seat: _Seat) -> ProcessGroup:
    device = select_device(seat.local_index if config.gpu_ranks else None)
    refuse_on_mps(device, _SEVERAL)
    backend = config.gpu_backend if config.gpu_ranks else "gloo"
    size, timeout = config.world_size, timedelta(seconds=config.timeout)
    try:
        if isinstance(seat.address, Path):
            store = dist.FileStore(str(seat.address), size)
            store.set_timeout(timeout)
            dist.init_process_group(backend, None, timeout, size, seat.rank, store)
        else:
            dist.init_process_group(backend, seat.address, timeout, size, seat.rank)
    except (RuntimeError, ValueError) as error:
        raise UsageError(f"the {size} processes did not meet: {error}") from None
    return ProcessGroup(device, is_distributed=True)
