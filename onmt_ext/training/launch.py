"""Starts a run's processes: one, stock's `world_size` and `gpu_ranks`, or those of torchrun."""

import os
import signal
import socket
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from multiprocessing.connection import wait
from multiprocessing.queues import SimpleQueue
from tempfile import TemporaryDirectory
from typing import NamedTuple

import torch
import torch.distributed as dist
from torch import multiprocessing

from onmt_ext.config import Config
from onmt_ext.errors import UsageError
from onmt_ext.kernels.runtime import require_gpu, select_device
from onmt_ext.processes import end_with_parent
from onmt_ext.training.signals import StopRequest
from onmt_ext.training.team import Team, TeamLostError

Work = Callable[[Team], bool]  # False if a signal cut it short

_LOOPBACK = ("localhost", "127.0.0.1")


@dataclass(frozen=True)
class LaunchConfig(Config):
    world_size: int
    gpu_ranks: Sequence[int]
    gpu_backend: str
    master_ip: str
    master_port: int
    timeout: int

    def __post_init__(self) -> None:
        if dist.is_torchelastic_launched() or (self.world_size == 1 and len(self.gpu_ranks) < 2):
            return
        ranks, world = self.ranks, range(self.world_size)
        if len(set(ranks)) < len(ranks) or not set(ranks) <= set(world) or not world:
            raise UsageError(f"gpu_ranks must be distinct and below world_size, {self.world_size}")
        if len(ranks) < self.world_size and self.master_ip in _LOOPBACK:
            raise UsageError(
                f"world_size is {self.world_size}, but gpu_ranks has {len(ranks)}; "
                "if the rest are on other machines, set master_ip"
            )

    @property
    def ranks(self) -> Sequence[int]:
        """Of this machine's processes. With no GPU, they are the whole world."""
        return self.gpu_ranks or range(self.world_size)


class _Seat(NamedTuple):
    rank: int
    local_index: int
    address: str  # where the processes meet


def launch(work: Work, config: LaunchConfig) -> bool:
    """Run `work` in each of this machine's processes. It has to be picklable."""
    if dist.is_torchelastic_launched():
        world_size, rank, index = (int(os.environ[k]) for k in ("WORLD_SIZE", "RANK", "LOCAL_RANK"))
        return work(_join(replace(config, world_size=world_size), _Seat(rank, index, "env://")))
    if config.world_size == 1:
        return work(Team(select_device(config.gpu_ranks[0] if config.gpu_ranks else None)))
    if config.gpu_ranks:
        require_gpu(len(config.gpu_ranks) - 1)
    with TemporaryDirectory() as folder:
        address = f"tcp://{config.master_ip}:{config.master_port}"
        if len(config.ranks) == config.world_size:  # then nothing need listen to the network
            address = f"file://{folder}/meeting"
        seats = [_Seat(rank, index, address) for index, rank in enumerate(config.ranks)]
        return _supervise(work, config, seats)


def _supervise(work: Work, config: LaunchConfig, seats: list[_Seat]) -> bool:
    context = multiprocessing.get_context("spawn")
    errors: SimpleQueue[Exception] = context.SimpleQueue()
    threads = max(1, torch.get_num_threads() // len(seats))
    children = [
        context.Process(target=_child, args=(work, config, seat, threads, errors)) for seat in seats
    ]

    def pass_on(*_: object) -> None:
        for child in children:
            child.terminate()

    for child in children:
        child.start()
    with (stop := StopRequest(pass_on)).listening():
        (ended, *_) = wait([child.sentinel for child in children])
        first = next(child for child in children if child.sentinel == ended)
        first.join()
        if first.exitcode:  # the rest may be waiting to meet it
            pass_on()
        for child in children:
            child.join()
    reported = list(iter(lambda: None if errors.empty() else errors.get(), None))
    causes = [error for error in reported if not isinstance(error, TeamLostError)]
    if causes:
        raise causes[0]
    codes = [child.exitcode for child in children]
    if not any(codes) or stop.made or first.exitcode == 128 + signal.SIGINT:
        return not any(codes)
    raise reported[0] if reported else UsageError(f"the processes ended with the statuses {codes}")


def _child(
    work: Work, config: LaunchConfig, seat: _Seat, threads: int, errors: "SimpleQueue[Exception]"
) -> None:
    torch.set_num_threads(threads)
    end_with_parent()
    if seat.address.startswith("file:"):
        for library in ("GLOO", "NCCL"):
            os.environ.setdefault(f"{library}_SOCKET_IFNAME", socket.if_indextoname(1))  # loopback
    with suppress(KeyboardInterrupt):
        try:
            if work(_join(config, seat)):
                dist.destroy_process_group()
                return
        except (UsageError, OSError) as error:
            errors.put(error)
            sys.exit(1)
    sys.exit(128 + signal.SIGINT)


def _join(config: LaunchConfig, seat: _Seat) -> Team:
    device = select_device(seat.local_index if config.gpu_ranks else None)
    backend = config.gpu_backend if config.gpu_ranks else "gloo"
    timeout = timedelta(seconds=config.timeout)
    try:
        dist.init_process_group(backend, seat.address, timeout, config.world_size, seat.rank)
    except (RuntimeError, ValueError) as error:
        raise UsageError(f"the {config.world_size} processes did not meet: {error}") from None
    return Team(device)
