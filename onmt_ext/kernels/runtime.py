"""What this machine can do."""

import ctypes
import platform
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from functools import cache

import torch
from torch import Tensor

from onmt_ext.errors import UsageError
from onmt_ext.kernels import private
from onmt_ext.kernels.gpus import find_gpu, require_kernels

_CPU_BLOCK = 1 << 18  # elements: 1 MB of fp32, which stays in a core's cache
_GPU_BLOCK = 1 << 26

_FEWEST_TO_SHARE = 16  # rows
_ANY_ROWS = 1 << 62


def select_device(gpu: int | None) -> torch.device:
    """Set up the CPU, or the GPU with this index, for a run."""
    if gpu is None:
        _keep_freed_memory()
        return torch.device("cpu")
    device = find_gpu(gpu)
    if device.type == "cuda":
        require_kernels(device)
        torch.cuda.set_device(gpu)
    return device


def select_dtype(name: str, device: torch.device) -> torch.dtype:
    """The dtype for `fp32`, `bf16`, `int8` or `auto`, which is bf16 where the hardware has it."""
    if name == "auto":
        name = "bf16" if has_bf16(device) else "fp32"
    if name == "int8" and device.type != "cpu":
        raise UsageError("int8 is for CPUs; on a GPU, use bf16")
    return {"fp32": torch.float32, "bf16": torch.bfloat16, "int8": torch.int8}[name]


def to_device(tensor: Tensor, device: torch.device) -> Tensor:
    """Copy from the CPU and, on CUDA, do not wait for the work that the device has queued."""
    if device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)  # MPS could read it after it had been freed


def to_host(*tensors: Tensor) -> Sequence[Tensor]:
    """Copy to the CPU with one wait. Whole numbers may travel as fp32, so must be below 2²⁴."""
    if tensors[0].is_cpu:
        return tensors
    parts = torch.cat([t.flatten() for t in tensors]).cpu().split([t.numel() for t in tensors])
    return [part.view(t.shape).to(t.dtype) for part, t in zip(parts, tensors, strict=True)]


def seed_device(seed: int, device: torch.device) -> None:
    owner = torch.default_generator if device.type == "cpu" else getattr(torch, device.type)
    owner.manual_seed(seed)


def own_random_state(device: torch.device) -> AbstractContextManager[None]:
    """Afterwards the generators are as they were, so that a host program keeps its seeds."""
    if device.type == "cpu":
        return torch.random.fork_rng([])
    return torch.random.fork_rng([device], device_type=device.type)


@cache
def has_bf16(device: torch.device) -> bool:
    """Whether it is known to be quicker than fp32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return device.type == "cpu" and _onednn_instructions() == "AVX512" and private.has_avx512_bf16()


def has_fbgemm() -> bool:
    """Whether this has the library for 8-bit multiplication, which needs x86 with AVX2."""
    engine = getattr(getattr(torch.backends, "quantized", None), "engine", None)
    return engine in ("x86", "fbgemm") and private.fbgemm_works()


def onednn_rows(weight: Tensor) -> int:
    """Up to how many rows oneDNN multiplies by this weight faster than torch's default, MKL.

    On AMD, MKL leaves AVX-512 unused. With AVX2 alone it wins unless it has too few rows to repay
    its packing of the weight at every call. oneDNN must first copy a transposed weight.
    """
    if not weight.is_cpu or weight.dtype not in (torch.float32, torch.bfloat16):
        return 0
    few = 96 if weight.is_contiguous() else 32
    return {"AVX512": _ANY_ROWS, "AVX2": few}.get(_onednn_instructions(), 0)


def takes_round_counts(operand: Tensor) -> bool:
    """Whether oneDNN always multiplies it, so that rows are best padded as they are cast."""
    return onednn_rows(operand) == _ANY_ROWS


def repays_sharing(rows: Tensor) -> bool:
    """Whether to look for repeats. Few rows cost no more than one, and on a GPU neither do many."""
    return rows.is_cpu and rows.numel() >= _FEWEST_TO_SHARE


def round_up(size: int, bits: int) -> int:
    """The next size that has only so many leading bits, so that few shapes occur."""
    unit = 1 << max(0, size.bit_length() - bits)
    return -(-size // unit) * unit


def round_down(size: int, bits: int) -> int:
    return -round_up(-size, bits)


def cache_blocks(rows: int, row_size: int, device: torch.device) -> Iterator[slice]:
    """Cut rows into blocks that can go through several operations without leaving the cache."""
    step = max(1, (_CPU_BLOCK if device.type == "cpu" else _GPU_BLOCK) // row_size)
    return (slice(start, start + step) for start in range(0, rows, step))


@cache
def _onednn_instructions() -> str:
    return torch.backends.cpu.get_cpu_capability() if private.onednn_works() else ""


@cache
def _keep_freed_memory() -> None:
    """Stop glibc from returning each large tensor to the kernel, only to page-fault it back."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold, arena_max = -1, -3, -8  # from malloc.h
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 1 << 30)
        libc.mallopt(mmap_threshold, 1 << 30)
        libc.mallopt(arena_max, 1)  # a thread's own arena ignores both
