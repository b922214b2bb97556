"""What this machine and this torch can do."""

import ctypes
import platform
from collections.abc import Iterator
from functools import cache

import torch
from torch import Tensor

from onmt_ext.errors import UsageError

# The private operators that we call were checked on this release. Older ones take plain paths.
_CURRENT_TORCH = torch.__version__ >= "2.13"

_CPU_BLOCK = 1 << 18  # elements: 1 MB of fp32, which stays in a core's cache
_GPU_BLOCK = 1 << 26


def select_device(gpu: int | None) -> torch.device:
    """Set up the CPU, or the GPU with this index, for a run."""
    if gpu is None:
        _keep_freed_memory()
        return torch.device("cpu")
    if not 0 <= gpu < torch.cuda.device_count():
        raise UsageError(f"GPU {gpu} was asked for, but torch sees {torch.cuda.device_count()}")
    torch.cuda.set_device(gpu)
    torch.backends.cudnn.allow_tf32 = False  # so that fp32 means fp32 in the encoder too
    return torch.device("cuda", gpu)


def select_dtype(name: str, device: torch.device) -> torch.dtype:
    """The dtype for `fp32`, `bf16` or `auto`, which is bf16 only where the hardware has it."""
    if name == "auto":
        name = "bf16" if _has_native_bf16(device) else "fp32"
    return {"fp32": torch.float32, "bf16": torch.bfloat16}[name]


def uses_onednn(weight: Tensor) -> bool:
    """Whether oneDNN should multiply by this weight: on AMD it is thrice torch's default."""
    return weight.is_cpu and weight.dtype in _onednn_dtypes()


def cache_blocks(rows: int, row_size: int, device: torch.device) -> Iterator[slice]:
    """Cut rows into blocks that can go through several operations without leaving the cache."""
    step = max(1, (_CPU_BLOCK if device.type == "cpu" else _GPU_BLOCK) // row_size)
    return (slice(start, start + step) for start in range(0, rows, step))


def fuse_updates(optimizer: torch.optim.Optimizer) -> None:
    """Update each weight in one pass over memory, where torch can."""
    fused = _CURRENT_TORCH and isinstance(optimizer, torch.optim.Adam | torch.optim.SGD)
    for group in optimizer.param_groups:
        if "fused" in group:
            group["fused"] = fused or None
    if fused:  # the fused kernel keeps its step counts beside the weights
        for weight, state in optimizer.state.items():
            if "step" in state:
                state["step"] = state["step"].to(weight.device)


def random_state(device: torch.device) -> Tensor:
    return torch.cuda.get_rng_state(device) if device.type == "cuda" else torch.get_rng_state()


def restore_random_state(state: Tensor, device: torch.device) -> None:
    """Restore `random_state`. One from another kind of device has no meaning here."""
    if state.shape == random_state(device).shape:
        (torch.cuda.set_rng_state if device.type == "cuda" else torch.set_rng_state)(state)


@cache
def _onednn_dtypes() -> tuple[torch.dtype, ...]:
    if not (_CURRENT_TORCH and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")):
        return ()
    if not torch.backends.mkldnn.is_available():
        return ()
    if torch.ops.mkldnn._is_mkldnn_bf16_supported():
        return torch.float32, torch.bfloat16
    return (torch.float32,)


def _has_native_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return torch.bfloat16 in _onednn_dtypes() and torch.cpu._is_avx512_bf16_supported()


def _keep_freed_memory() -> None:
    """Stop glibc from returning each large tensor to the kernel, only to page-fault it back."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3  # from malloc.h
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 1 << 30)
        libc.mallopt(mmap_threshold, 1 << 30)
