"""A torch that has lost or changed a private operator still gives the right results."""

import pytest
import torch
from torch.testing import assert_close

from onmt_ext import kernels
from onmt_ext.kernels import private, runtime
from tests.architectures import assert_near, loss_and_gradients

ON_X86 = torch.backends.cpu.get_cpu_capability().startswith("AVX")


@pytest.fixture(autouse=True)
def checked_anew():
    def forget():
        checks = private.onednn_works, private.fbgemm_works
        for cached in (*checks, runtime._onednn_instructions, runtime.has_bf16):
            cached.cache_clear()

    forget()
    yield
    forget()


def gone(*_, **__):
    raise AttributeError("there is no such operator")


@pytest.mark.skipif(not ON_X86, reason="needs x86")
def test_the_locked_torch_passes_the_checks_so_speed_is_not_lost_unseen():
    state = torch.get_rng_state()
    assert private.onednn_works() and private.fbgemm_works()
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize(
    ("name", "changed"),
    [
        ("ops.mkldnn._reorder_linear_weight", gone),
        ("ops.mkldnn._reorder_linear_weight", lambda weight, _: weight.flip(0)),
        ("ops.mkldnn._linear_pointwise.default", gone),
        ("ops.mkldnn._linear_pointwise.default", lambda rows, *_: rows[:, :3]),
        ("mkldnn_linear_backward_weights", gone),
    ],
)
def test_training_without_onednn(tmp_path, monkeypatch, name, changed):
    monkeypatch.setattr(f"torch.{name}", changed)
    found = loss_and_gradients(tmp_path, "radical", torch.float32, torch.float32)
    assert not private.onednn_works()
    assert_near(found, loss_and_gradients(tmp_path, "radical"), 1e-4)


@pytest.mark.parametrize("name", ["_make_per_channel_quantized_tensor", "backends.quantized"])
def test_int8_without_qint8(monkeypatch, name):
    monkeypatch.setattr(f"torch.{name}", None)
    with kernels.PackedWeights(torch.int8).active():
        result = kernels.linear(torch.tensor([[1, 0.3]]), torch.tensor([[2, 0.6]]))
    assert not runtime.has_fbgemm()
    assert_close(result.item(), 2 * (127 * 63 + 38 * 19) / (127 * 63), atol=1e-6, rtol=0)
