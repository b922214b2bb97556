"""CUDA graphs: a recurrence is thousands of tiny kernels, and its time goes on launching them."""

from collections.abc import Callable, Hashable
from typing import NamedTuple

import torch
from torch import Tensor

from onmt_ext.kernels.gpus import refuse_on_mps
from onmt_ext.kernels.runtime import round_up

Tensors = tuple[Tensor, ...]
_Forms = list[tuple[torch.Size, torch.dtype]]

_MAX_GRAPHS = 64  # common shapes come twice soonest, so it is rare ones that go without


class _Recording(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: Tensors
    outputs: Tensors


class Replayed:
    """A function that is recorded once for each shape of its inputs. Off CUDA it is just called.

    It must not read a tensor's values on the host, and whatever else it touches, such as weights
    and their gradients, must stay at the same address. Graphs run one at a time, so they share
    their working memory, their inputs and their outputs.
    """

    def __init__(self, function: Callable[..., Tensors], device: torch.device) -> None:
        refuse_on_mps(device, "fast_gpu")
        self._function, self._device = function, device
        self._settings: Hashable = None
        self._output_forms: dict[Hashable, _Forms] = {}  # for each shape that has been seen
        self._recordings: dict[Hashable, _Recording] = {}
        self._buffers: dict[int, Tensor] = {}  # flat, by place among the inputs and outputs
        self._stream = None
        if device.type == "cuda":
            # The default stream cannot be recorded, and autograd would go back to it for a weight
            # that had been used there. So everything moves to another.
            torch.cuda.synchronize(device)
            self._stream = torch.cuda.Stream(device)
            torch.cuda.set_stream(self._stream)

    def __call__(self, *inputs: Tensor, settings: Hashable = None) -> Tensors:
        """`settings` is all else that changes what the function does."""
        if self._stream is None:
            return self._function(*inputs)
        if settings != self._settings:  # a schedule does not come back to its old ones
            self.forget()
            self._settings = settings
        key = tuple(tensor.shape for tensor in inputs)
        if key not in self._recordings:
            # A plain first call warms the libraries up, and spares shapes that come only once.
            if key not in self._output_forms or len(self._recordings) >= _MAX_GRAPHS:
                outputs = self._function(*inputs)
                self._output_forms[key] = _forms(outputs)
                return outputs
            self._recordings[key] = self._record(_forms(inputs), self._output_forms[key])
        recording = self._recordings[key]
        _copy(inputs, to=recording.inputs)
        recording.graph.replay()
        return tuple(output.clone() for output in recording.outputs)

    def forget(self) -> None:
        """Give back the graphs and their memory."""
        for kept in (self._output_forms, self._recordings, self._buffers):
            kept.clear()

    def _record(self, input_forms: _Forms, output_forms: _Forms) -> _Recording:
        fixed = [self._fixed(place, *form) for place, form in enumerate(input_forms + output_forms)]
        inputs, outputs = tuple(fixed[: len(input_forms)]), tuple(fixed[len(input_forms) :])
        if not self._recordings:  # a pool ends with its last graph
            self._pool = torch.cuda.graph_pool_handle()
        graph = torch.cuda.CUDAGraph()
        # NCCL's watchdog thread goes on calling CUDA meanwhile.
        with torch.cuda.graph(graph, self._pool, self._stream, capture_error_mode="thread_local"):
            _copy(self._function(*inputs), to=outputs)
        return _Recording(graph, inputs, outputs)

    def _fixed(self, place: int, shape: torch.Size, dtype: torch.dtype) -> Tensor:
        """Earlier graphs keep a buffer that is outgrown. It doubles, so they add up to less."""
        if place not in self._buffers or len(self._buffers[place]) < shape.numel():
            size = round_up(shape.numel(), bits=1)
            self._buffers[place] = torch.empty(size, dtype=dtype, device=self._device)
        return self._buffers[place][: shape.numel()].view(shape)


def _forms(tensors: Tensors) -> _Forms:
    return [(tensor.shape, tensor.dtype) for tensor in tensors]


def _copy(tensors: Tensors, to: Tensors) -> None:
    for target, tensor in zip(to, tensors, strict=True):
        target.copy_(tensor)
