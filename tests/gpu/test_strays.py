"""The stand-in has teeth: each of these faults, harmless on a CPU, fails the test of a recipe."""

import sys

import pytest
import torch

from onmt_ext.search.beam import BeamSearch
from onmt_ext.training import gradients
from tests.gpu.installed import stand_in
from tests.gpu.test_recipes import check_recipe
from tests.support import ROOT

RECIPE = ROOT / "recipes/ja-zh-radical.yaml"
MIXES = {
    "add": lambda on, off: on + off,
    "add in place": lambda on, off: off.add_(on),
    "add to a scalar": lambda on, off: off.sum().add_(on.sum()),
    "matmul": lambda on, off: on @ off,
    "cat": lambda on, off: torch.cat([on, off]),
    "where": lambda on, off: torch.where(off > 0, on, on),
    "masked_fill": lambda on, off: on.masked_fill(off > 0, 0),
    "embedding": lambda on, off: torch.embedding(on, off.long()),
    "index_select": lambda on, off: on.index_select(0, off[0].long()),
    "gather": lambda on, off: on.gather(0, off.long()),
    "scatter_add": lambda on, off: on.scatter_add(0, off.long(), on),
    "index": lambda on, off: off[on.long()],
}


@pytest.mark.parametrize("field", ["source", "history", "scored", "gold"])
def test_a_tensor_left_on_the_cpu_in_the_trainer_is_caught(tmp_path, monkeypatch, field):
    make_batch = gradients.make_batch

    def planted(*arguments):
        batch = make_batch(*arguments)
        return batch._replace(**{field: getattr(batch, field).cpu()})

    monkeypatch.setattr(gradients, "make_batch", planted)
    with pytest.raises(RuntimeError, match="on the same device"):
        check_recipe(RECIPE, tmp_path, "cuda")


def test_a_tensor_left_on_the_cpu_in_the_search_is_caught(tmp_path, monkeypatch):
    proceed = BeamSearch._continue
    monkeypatch.setattr(
        BeamSearch, "_continue", lambda self, totals, *rest: proceed(self, totals.cpu(), *rest)
    )
    with pytest.raises(RuntimeError, match="on the same device"):
        check_recipe(RECIPE, tmp_path, "cuda")


@pytest.mark.parametrize("mix", MIXES)
def test_devices_do_not_mix(mix):
    with stand_in() as card:
        on, off = torch.ones(2, 2, device=card.device), torch.ones(2, 2)
        assert MIXES[mix](on, on.clone()).device == card.device
        with pytest.raises(RuntimeError, match="on the same device"):
            MIXES[mix](on, off)


def test_reading_a_value_waits_and_cannot_be_captured():
    with stand_in() as card:
        x = torch.ones(2, device=card.device)
        readings = [x.tolist, x.nonzero, x.unique, lambda: bool(x[0]), lambda: x[x > 0]]
        for count, read in enumerate([*readings, lambda: x[[0]], lambda: x.new_tensor([1])], 1):
            read()
            assert card.syncs.total() == count
        with pytest.raises(RuntimeError, match="capturing"), card.capture(torch.cuda.CUDAGraph()):
            x.tolist()


@pytest.mark.parametrize("kind", ["cuda", "mps"])
def test_nothing_outlives_the_stand_in(kind):
    def state():
        owners = torch.cuda, torch.mps, torch.nn.Module, torch.nn.RNNBase
        kinds = sys.modules["torch.optim.optimizer"]._foreach_supported_types
        modes = torch._C._len_torch_dispatch_stack(), torch._C._len_torch_function_stack()
        return [dict(vars(owner)) for owner in owners], list(kinds), modes

    before = state()
    with pytest.raises(KeyboardInterrupt), stand_in(kind):
        assert state() != before
        raise KeyboardInterrupt
    assert state() == before
