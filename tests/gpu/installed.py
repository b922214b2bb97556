"""Makes torch see the stand-in as its one GPU, for the length of a `with` block."""

import sys
from contextlib import contextmanager
from functools import partial

import pytest
import torch
import torch._dynamo  # an optimiser imports it, and it would keep the stubs for good
from torch.overrides import TorchFunctionMode
from torch.utils import _foreach_utils

from onmt_ext.kernels import runtime
from tests.gpu.card import CARRIER, Card, Graph, OnCard, is_gpu, mapped, tensors_in

ARCHITECTURES = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120"]


@contextmanager
def stand_in(kind="cuda", **properties):
    card = Card(kind, **properties)
    with pytest.MonkeyPatch.context() as patch:
        for name, stub in _stubs(card).items():
            patch.setattr(f"torch.{name}", stub)
        patch.setattr(torch.nn.Module, "to", _swapping(torch.nn.Module.to))
        for module in (sys.modules["torch.optim.optimizer"], _foreach_utils):
            types = [*module._foreach_supported_types, OnCard]
            patch.setattr(module, "_foreach_supported_types", types)
        try:
            with torch.autograd.set_multithreading_enabled(False), _Calls(card), card:
                yield card
        finally:
            runtime.has_bf16.cache_clear()


def _stubs(card):
    kind = card.device.type

    def nothing(*_):
        pass

    def seed(value):
        card.is_reseeded = True
        card.generator.manual_seed(value)

    common = {
        "manual_seed": seed,
        "get_rng_state": lambda *_: card.generator.get_state(),
        "set_rng_state": lambda state, *_: card.generator.set_state(state),
        "synchronize": lambda *_: card.wait("synchronize"),
        "empty_cache": nothing,
    }
    own = {
        "cuda": {
            **dict.fromkeys(("_lazy_init", "set_device", "set_stream"), nothing),
            "graph_pool_handle": nothing,
            "Stream": lambda *_: object(),
            "CUDAGraph": partial(Graph, card),
            "graph": card.capture,
            "get_arch_list": lambda: ARCHITECTURES,
            "get_device_name": lambda *_: "Stand-in",
            "get_device_capability": lambda *_: card.capability,
            "mem_get_info": lambda *_: (card.memory - card.used, card.memory),
            "memory_reserved": lambda *_: card.used,
        },
        "mps": {"recommended_max_memory": lambda: card.memory},
    }
    return {
        **{f"{kind}.{name}": stub for name, stub in (common | own[kind]).items()},
        "cuda.device_count": lambda: int(kind == "cuda"),
        "mps.device_count": lambda: int(kind == "mps"),
        "nn.RNNBase.flatten_parameters": nothing,
    }


def _swapping(to):
    """A weight cannot take a subclass as its data, and a new one would undo tied weights."""

    def move(module, *args, **kwargs):
        torch.__future__.set_swap_module_params_on_conversion(True)
        try:
            return to(module, *args, **kwargs)
        finally:
            torch.__future__.set_swap_module_params_on_conversion(False)

    return move


class _Calls(TorchFunctionMode):
    """The calls that would reach for a driver, or lose their values, before they are dispatched."""

    def __init__(self, card):
        super().__init__()
        self.card = card

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        if is_gpu(kwargs.get("device")):
            kwargs["device"] = self._carrier(kwargs["device"])
            if func in (torch.tensor, torch.as_tensor):
                return func(*args, **kwargs | {"device": None}).to(CARRIER)
        if func is torch.Tensor.to:
            args = [self._carrier(a) if isinstance(a, str | torch.device) else a for a in args]
        elif func is torch.Tensor.pin_memory:
            assert self.card.device.type == "cuda"
            (locked := args[0].clone()).is_locked = True
            return locked
        elif args and isinstance(args[0], OnCard):
            if func is torch.Tensor.new_tensor:
                return torch.tensor(args[1], dtype=kwargs.get("dtype", args[0].dtype)).to(CARRIER)
            if func in (torch.Tensor.__getitem__, torch.Tensor.__setitem__):
                args = (args[0], _lists_as_tensors(args[1]), *args[2:])
            elif func in (torch.lstm, torch.gru):
                return self._cudnn(func, args)
        return func(*args, **kwargs)

    def _carrier(self, device):
        if not is_gpu(device):
            return device
        assert torch.device(device).type in (self.card.device.type, "meta"), f"no {device} here"
        return CARRIER

    def _cudnn(self, func, args):
        card, (_, batch_sizes, state, weights, _, _, dropout, training, _) = self.card, args
        assert card.device.type == "cuda", "on MPS, torch's RNNs have misread packed sequences"
        stray = any(not isinstance(tensor, OnCard) for tensor in tensors_in((state, weights)))
        if stray or isinstance(batch_sizes, OnCard):
            raise RuntimeError("Expected all tensors to be on the same device: cuDNN")
        if training and dropout and card.is_reseeded:  # get_dropout_state, in torch's RNN.cpp
            card.is_reseeded = False
            card.wait("cuDNN's dropout state")
        card.launches["cudnn"] += 1
        across = partial(_Across.apply, card)
        results = func(*mapped(lambda t: across(t) if isinstance(t, OnCard) else t, args))
        return mapped(across, results)


class _Across(torch.autograd.Function):
    """Into or out of cuDNN, whose work the CPU does."""

    @staticmethod
    def forward(ctx, card, x):
        ctx.card = card
        return _across(card, x)

    @staticmethod
    def backward(ctx, grad):
        return None, _across(ctx.card, grad)


def _across(card, x):
    card.cudnn_tf32.append(torch.backends.cudnn.allow_tf32)
    return x.held.clone() if isinstance(x, OnCard) else OnCard(card, x.clone())


def _lists_as_tensors(index):
    parts = index if isinstance(index, tuple) else (index,)
    return tuple(torch.tensor(part) if isinstance(part, list) else part for part in parts)
