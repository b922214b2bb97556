"""How much fits on a device, and going on when it does not."""

import gc
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import nn

from onmt_ext.kernels.runtime import round_down

_CPU_PASS = 1 << 22  # tokens times the encoder's width
_WEIGHT_COPIES = 6  # the weights, gradients, two running means, an average and the packed forms
_USABLE = 0.8  # of a card's memory; the rest goes to fragments and the libraries' workspaces
_FEWEST_TOKENS = 256  # if even these are too many, running out will show it

# Only CUDA's allocator has an exception of its own. MPS, cuBLAS, cuDNN and the CPU have these.
_SIGNS = re.compile(
    "out of memory|Invalid buffer size|ALLOC(ATION)?_FAILED|can't allocate memory|not enough memory"
)


def pass_tokens(model: nn.Module, width: int, graphs: bool) -> int:
    """The tokens a side in one training pass. A larger batch takes several."""
    device = next(model.parameters()).device
    if device.type == "cpu":
        return _CPU_PASS // width
    room = _USABLE * _available(device) - _WEIGHT_COPIES * sum(w.nbytes for w in model.parameters())
    # Graphs keep a pool of their own, beside the memory of the passes that are not replayed.
    tokens = int(room / _bytes_per_token(model) / (1 + graphs))
    # Rounded, because dropout depends on the split, and free memory is never quite the same.
    return round_down(max(tokens, _FEWEST_TOKENS), bits=2)


def if_it_fits[T](work: Callable[[], T], device: torch.device) -> T | None:
    """What `work` gives or, if memory ran out, None, with all that it had taken given back."""
    try:
        return work()
    except (RuntimeError, MemoryError) as error:
        if not _is_out_of_memory(error):
            raise
    gc.collect()  # only here, since the traceback held the tensors
    if device.type != "cpu":
        getattr(torch, device.type).empty_cache()
    return None


@contextmanager
def out_of_memory_as(error_type: type[Exception], message: str) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        if not _is_out_of_memory(error):
            raise
        raise error_type(message) from None


def _is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or bool(
        _SIGNS.search(str(error))
    )


def _available(device: torch.device) -> int:
    """Bytes that other programs leave. Ours count as free, so a resumed run gets the same."""
    if device.type == "mps":
        return torch.mps.recommended_max_memory()
    return torch.cuda.mem_get_info(device)[0] + torch.cuda.memory_reserved(device)


def _bytes_per_token(model: nn.Module) -> int:
    """An estimate: the backward pass keeps about an input and an output of every matrix."""
    layers = (layer for layer in model.modules() if not isinstance(layer, nn.Embedding))
    weights = (weight for layer in layers for weight in layer.parameters(recurse=False))
    return sum(sum(weight.shape) * weight.element_size() for weight in weights if weight.dim() == 2)
