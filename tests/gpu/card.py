"""A stand-in GPU: tensors that say `cuda:0` or `mps:0`, and hold real values on the CPU.

It keeps the rules that torch documents for a GPU, and knows nothing of a real one's speed, rounding
or drivers. Mixing devices fails, waits for the device are counted, memory runs out, and a CUDA
graph is a tape of operators that is replayed on the same tensors. `installed.py` switches it on.
"""

import traceback
from collections import Counter
from contextlib import contextmanager
from weakref import WeakValueDictionary

import torch
from torch.utils._python_dispatch import TorchDispatchMode

aten, CPU = torch.ops.aten, torch.device("cpu")
CARRIER = torch.device("meta")  # what C++ sees, since it would look for a driver

_WAITING = {
    *(aten._local_scalar_dense, aten.item, aten.is_nonzero, aten.equal),
    *(aten.nonzero, aten._unique2, aten.masked_select),
}
_INDEXING = {aten.index, aten.index_put_, aten.index_put, aten._index_put_impl_}
_BLANK = {aten.empty, aten.empty_like, aten.new_empty, aten.empty_strided, aten.new_empty_strided}
_ALIASING = {aten._unsafe_view, aten.lift_fresh}


def is_gpu(device):
    return device is not None and torch.device(device).type in ("cuda", "mps", "meta")


def mapped(function, tree):
    """Over the tensors in nested arguments. torch's `tree_map` is several times slower."""
    if isinstance(tree, torch.Tensor):
        return function(tree)
    if isinstance(tree, list | tuple):
        return type(tree)([mapped(function, part) for part in tree])
    if isinstance(tree, dict):
        return {name: mapped(function, part) for name, part in tree.items()}
    return tree


def tensors_in(tree):
    found = []
    mapped(found.append, tree)
    return found


class OnCard(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl
    is_meta = False
    device = property(lambda self: self.card.device)
    is_cuda = property(lambda self: self.card.device.type == "cuda")
    is_mps = property(lambda self: self.card.device.type == "mps")

    @staticmethod
    def __new__(cls, card, held):
        if held.dtype == torch.float64 and card.device.type == "mps":
            raise TypeError("the MPS framework doesn't support float64")
        block = card.allocate(held.untyped_storage())
        with torch.inference_mode(held.is_inference()):
            self = torch.Tensor._make_wrapper_subclass(
                cls, held.shape, held.stride(), held.storage_offset(), None, held.dtype,
                device=CARRIER,
            )  # fmt: skip
        self.card, self.held, self.block = card, held, block
        return self

    def __repr__(self):
        return f"OnCard({self.held!r})"

    def tolist(self):
        return self.cpu().tolist()

    def numpy(self, **_):
        raise TypeError(f"can't convert {self.device} device type tensor to numpy")

    def __deepcopy__(self, memo):
        copy = self.detach().clone()
        is_weight = isinstance(self, torch.nn.Parameter)
        return torch.nn.Parameter(copy, self.requires_grad) if is_weight else copy

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        card = next(t.card for t in tensors_in((args, kwargs)) if isinstance(t, OnCard))
        return card.__torch_dispatch__(func, types, args, kwargs)


class _Block:
    """A storage's share of the card's memory, for as long as a tensor uses it."""

    def __init__(self, card, size):
        self.card, self.size = card, size
        card.used += size

    def __del__(self):
        self.card.used -= self.size


class Card(TorchDispatchMode):
    def __init__(self, kind="cuda", memory=1 << 34, capability=(8, 0)):
        super().__init__()
        self.device, self.capability = torch.device(kind, 0), capability
        self.memory, self.used, self.peak = memory, 0, 0  # bytes
        self.syncs = Counter()  # by the line that waited
        self.launches = Counter()  # by operator
        self.captures = self.replays = 0
        self.generator = torch.Generator()
        self.is_reseeded = True  # since cuDNN last built its dropout state
        self.cudnn_tf32 = []  # the setting at each of cuDNN's passes, forward or backward
        self._tape = None
        self._blocks = WeakValueDictionary()

    @classmethod
    def _should_skip_dynamo(cls):
        return False  # or each operator would go through torch.compile's wrapper

    def allocate(self, storage):
        if (block := self._blocks.get(storage._cdata)) is None:
            if self.used + storage.nbytes() > self.memory:
                if self.device.type == "mps":
                    raise RuntimeError("MPS backend out of memory")
                raise torch.OutOfMemoryError("CUDA out of memory")
            block = self._blocks[storage._cdata] = _Block(self, storage.nbytes())
            self.peak = max(self.peak, self.used)
        return block

    def wait(self, why):
        if self._tape is not None:
            raise RuntimeError(f"operation not permitted when stream is capturing: {why}")
        frames = ((frame.f_globals["__name__"], line) for frame, line in traceback.walk_stack(None))
        ours = (f"{module}:{line}" for module, line in frames if module.startswith("onmt_ext"))
        self.syncs[f"{next(ours, 'a test')} {why}"] += 1

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        tensors, target = tensors_in((args, kwargs)), kwargs.get("device")
        ours = {id(t.held): t for t in tensors if isinstance(t, OnCard)}
        if not ours and not is_gpu(target):
            return func(*args, **kwargs)
        if torch.is_inference_mode_enabled():  # composite operators arrive whole
            with self:
                if (parts := func.decompose(*args, **kwargs)) is not NotImplemented:
                    return parts
        self._check(func, args, kwargs, tensors)
        args, kwargs = mapped(lambda t: t.held if isinstance(t, OnCard) else t, (args, kwargs))
        result = self._launch(func, args, kwargs if target is None else kwargs | {"device": CPU})
        if torch.Tag.inplace_view in func.tags:
            _reshape_in_place(func, tensors[0], args[1:], kwargs)
        if func._schema.is_mutable:
            return mapped(lambda t: ours.get(id(t), t), result)
        if target is not None and not is_gpu(target):
            return result
        return mapped(lambda t: OnCard(self, t), result)

    def _check(self, func, args, kwargs, tensors):
        """Refuse what a GPU refuses, and note what it waits for."""
        op, target = func.overloadpacket, kwargs.get("device")
        strays = [t for t in tensors if not isinstance(t, OnCard)]
        if func.namespace in ("mkldnn", "quantized") or "mkldnn" in func.__name__:
            raise NotImplementedError(f"{func} has no kernel for {self.device}")
        if op is aten._to_copy:
            crosses = target is not None and is_gpu(target) == bool(strays)
            if crosses and not (kwargs.get("non_blocking") and hasattr(args[0], "is_locked")):
                self.wait("to")
        elif op is aten.copy_:
            if strays:
                self.wait("copy_")
        elif op in _INDEXING:
            if not isinstance(args[0], OnCard):
                raise RuntimeError("indices should be on the same device as the indexed tensor")
            if any(not isinstance(i, OnCard) or i.dtype == torch.bool for i in tensors_in(args[1])):
                self.wait("index")
        elif op in _WAITING:
            self.wait(op.__name__)
        elif strays and (target is None or len(tensors) > 1):
            # A scalar on the CPU may be read by any operator but a fused optimiser.
            is_written = func._schema.is_mutable and not isinstance(tensors[0], OnCard)
            if is_written or op.__name__.startswith("_fused_") or any(t.dim() for t in strays):
                raise RuntimeError(f"Expected all tensors to be on the same device: {func}")

    def _launch(self, func, args, kwargs):
        op = func.overloadpacket
        if op in _BLANK:
            blank = func(*args, **kwargs)
            return blank.fill_(torch.nan if blank.is_floating_point() else 0)
        if func.is_view or op in _ALIASING or torch.Tag.inplace_view in func.tags:
            return func(*args, **kwargs)
        if self._tape is None:
            self.launches[op.__name__] += 1
            return self._compute(func, args, kwargs)
        if func._schema.is_mutable:  # a capture changes nothing
            self._tape.append((func, args, kwargs, None))
            return kwargs.get("out", args[0]) if func._schema.returns else None
        result = self._compute(func, args, kwargs)
        self._tape.append((func, args, kwargs, result))
        return result

    def _compute(self, func, args, kwargs):
        if torch.Tag.nondeterministic_seeded not in func.tags:
            return func(*args, **kwargs)
        hosts = torch.get_rng_state()
        torch.set_rng_state(self.generator.get_state())
        try:
            return func(*args, **kwargs)
        finally:
            self.generator.set_state(torch.get_rng_state())
            torch.set_rng_state(hosts)

    @contextmanager
    def capture(self, graph, *_, **__):
        """As `torch.cuda.graph`."""
        self.wait("capture")
        self.captures += 1
        state, self._tape = self.generator.get_state(), graph.tape
        try:
            yield
        finally:
            self._tape = None
            self.generator.set_state(state)

    def replay(self, tape):
        self.replays += 1
        with torch.no_grad(), torch._C._DisableTorchDispatch(), torch._C.DisableTorchFunction():
            for func, args, kwargs, result in tape:
                fresh = tensors_in(self._compute(func, args, kwargs))
                for old, new in zip(tensors_in(result), fresh, strict=False):
                    old.copy_(new)


class Graph:
    """As `torch.cuda.CUDAGraph`."""

    def __init__(self, card):
        self.card, self.tape = card, []

    def replay(self):
        self.card.replay(self.tape)


def _reshape_in_place(func, wrapper, args, kwargs):
    """Such as `unsqueeze_`, which must change the wrapper's own shape too."""
    with torch.utils._mode_utils.no_dispatch():
        torch._C._set_meta_in_tls_dispatch_include(True)
        try:
            func(wrapper, *args, **kwargs)
        finally:
            torch._C._set_meta_in_tls_dispatch_include(False)
