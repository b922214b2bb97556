"""Which GPU an index means, and whether this torch can drive it."""

import re
import warnings

import torch

from onmt_ext.errors import UsageError


def find_gpu(index: int) -> torch.device:
    """CUDA's or, where there is none, Apple's."""
    kind = "mps" if not torch.cuda.device_count() and torch.mps.device_count() else "cuda"
    if not 0 <= index < (count := getattr(torch, kind).device_count()):
        raise UsageError(f"GPU {index} was asked for, but torch sees {count}")
    return torch.device(kind, index)


def require_kernels(card: torch.device) -> None:
    """Or the first operation would fail with `no kernel image is available`."""
    built = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    versions = [(kind, (int(major), int(minor))) for kind, major, minor in built]
    with warnings.catch_warnings(action="ignore"):  # torch says the same at length, and goes on
        has = torch.cuda.get_device_capability(card)
    # Machine code runs within its generation, and PTX on anything later. ROCm lists neither.
    if not versions or any(v <= has and (k == "compute" or v[0] == has[0]) for k, v in versions):
        return
    known = sorted({version for _, version in versions})
    remedy = "for CUDA 12.6, such as 2.14" if has < known[0] else "for a later CUDA"
    raise UsageError(
        f"GPU {card.index}, {torch.cuda.get_device_name(card)}, has compute capability "
        f"{has[0]}.{has[1]}, but torch {torch.__version__} has kernels only for "
        f"{', '.join(f'{major}.{minor}' for major, minor in known)}; install a build of torch "
        f"{remedy} (see GPUs in docs/train.md)"
    )


def refuse_on_mps(device: torch.device, what: str) -> None:
    if device.type == "mps":
        raise UsageError(f"{what} needs CUDA, and this GPU is Apple's (MPS)")
