"""The tuned path against plain PyTorch."""

from copy import deepcopy

import pytest
import torch
from torch.testing import assert_close

from onmt_ext import kernels
from onmt_ext.kernels import memory, runtime
from onmt_ext.kernels.cores import map_on_cores
from onmt_ext.kernels.updates import fuse_updates
from tests.architectures import ARCHITECTURES, assert_near, loss_and_gradients


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_tuned_loss_and_gradients_equal_plain_autograd(tmp_path, monkeypatch, name):
    monkeypatch.setattr(runtime, "_CPU_BLOCK", 500)  # several blocks, even at this size
    tuned = loss_and_gradients(tmp_path, name, packing=torch.float64)
    assert_close(tuned, loss_and_gradients(tmp_path, name), rtol=1e-9, atol=1e-11)


@pytest.mark.parametrize("name", ["radical", "pa-nmt", "transformer"])
def test_a_batch_in_parts_or_in_round_shapes_has_the_same_gradients(tmp_path, monkeypatch, name):
    expected = loss_and_gradients(tmp_path, name)
    rounded = loss_and_gradients(tmp_path, name, packing=torch.float64, replay=True)
    assert_close(rounded, expected, rtol=1e-9, atol=1e-11)
    monkeypatch.setattr(memory, "_CPU_PASS", 1000)
    assert_close(loss_and_gradients(tmp_path, name, packing=torch.float64), expected)


@pytest.fixture(params=["AVX512", "AVX2", "other"])
def instructions(request, monkeypatch):
    """Take the routes of each kind of CPU. oneDNN itself still uses what this one has."""
    if request.param != "other" and not runtime._onednn_instructions().startswith("AVX"):
        pytest.skip("needs x86")
    runtime.has_bf16(torch.device("cpu"))  # it is cached
    if request.param != "AVX512":
        monkeypatch.setattr(runtime, "has_bf16", lambda _: False)
    monkeypatch.setattr(runtime, "_onednn_instructions", lambda: request.param)


@pytest.mark.parametrize(("packing", "tolerance"), [(torch.float32, 1e-4), (torch.bfloat16, 0.1)])
@pytest.mark.parametrize("name", ARCHITECTURES)
def test_packed_weights_stay_near_float64(tmp_path, instructions, name, packing, tolerance):
    tuned = loss_and_gradients(tmp_path, name, torch.float32, packing)
    assert_near(tuned, loss_and_gradients(tmp_path, name), tolerance)


@pytest.mark.parametrize("fbgemm", [True, False], ids=["fbgemm", "any-cpu"])
def test_int8_is_integer_arithmetic_with_a_scale_for_each_row(monkeypatch, fbgemm):
    if not fbgemm:
        monkeypatch.setattr(runtime, "has_fbgemm", lambda: False)
    # Levels by hand: the inputs are 127, 38 and -13 of 127, and the weights 63, 19 and -32 of 63.
    x = torch.tensor([[1, 0.3, -0.1], [0, 0, 0], [100, 30, -10]])
    weight, bias = torch.tensor([[2, 0.6, -1.01]]), torch.tensor([5.0])
    product = 2 * (127 * 63 + 38 * 19 + 13 * 32) / (127 * 63)
    ones = torch.ones(64, 2048)  # the largest sums, which would saturate 16 bits with 8-bit weights
    with kernels.PackedWeights(torch.int8).active():
        result = kernels.linear(x, weight, bias)
        assert_close(kernels.linear(ones, ones), torch.full((64, 64), 2048.0))
    assert_close(result, torch.tensor([[product + 5], [5], [100 * product + 5]]))


def test_blockwise_adadelta_equals_torchs(monkeypatch):
    monkeypatch.setattr(runtime, "_CPU_BLOCK", 50)
    torch.manual_seed(0)
    layer = torch.nn.Linear(20, 60)
    twin = deepcopy(layer)
    ours = fuse_updates(torch.optim.Adadelta(layer.parameters(), lr=0.7))
    theirs = torch.optim.Adadelta(twin.parameters(), lr=0.7)
    for x in torch.randn(3, 5, 20):
        for model, optimizer in ((layer, ours), (twin, theirs)):
            model(x).square().sum().backward()
            optimizer.step()
    assert_close(layer.state_dict(), twin.state_dict())
    assert_close(ours.state_dict()["state"], theirs.state_dict()["state"])


def test_jobs_keep_their_order_and_give_the_cores_back(four_cores):
    results = list(map_on_cores(lambda job: (job, torch.get_num_threads()), range(7)))
    assert results == [(job, 2) for job in range(7)]  # two workers, as 7 jobs cannot balance four
    assert torch.get_num_threads() == 4


def test_bf16_really_rounds_its_operands():
    x, weight = torch.tensor([[1 + 2**-12]]), torch.ones(1, 1)
    for dtype, expected in ((torch.bfloat16, 1), (torch.float32, 1 + 2**-12)):
        with kernels.PackedWeights(dtype).active():
            assert kernels.linear(x, weight).item() == expected


@pytest.mark.parametrize("rate", [0.1, 0.8])
def test_dropout_drops_its_share_of_every_lane_and_keeps_the_mean(rate):
    torch.manual_seed(0)
    with kernels.PackedWeights().active():
        dropped = kernels.dropout(torch.ones(100_000, 4), rate, training=True)
        assert kernels.dropout(torch.ones(3), rate, training=False).tolist() == [1, 1, 1]
    assert_close((dropped == 0).float().mean(0), torch.full((4,), rate), atol=0.005, rtol=0)
    assert dropped.unique().tolist() == pytest.approx([0, 1 / (1 - rate)], rel=1e-4)


@pytest.mark.parametrize("size", [7, 320, 3000, 3001])
def test_top_k_equals_torch(size):
    torch.manual_seed(0)
    scores = torch.randn(20, 3, size)
    scores[0, 0, :: max(1, size // 8)] += 10  # all the best in one group
    assert_close(kernels.top_k(scores, 5), tuple(scores.topk(5)))
