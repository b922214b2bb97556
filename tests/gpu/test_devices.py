"""Choosing a GPU, and refusing what it cannot do."""

import pytest
import torch

from onmt_ext.errors import UsageError
from onmt_ext.kernels.runtime import own_random_state, seed_device, select_device, select_dtype
from tests.gpu.installed import stand_in
from tests.support import CHARACTERS, train


@pytest.mark.parametrize("capability", [(7, 5), (8, 9), (9, 0), (10, 3), (12, 1)])
def test_a_card_runs_the_kernels_of_its_generation(capability):
    with stand_in(capability=capability):
        assert select_device(0) == torch.device("cuda:0")


@pytest.mark.parametrize(
    ("capability", "remedy"),
    [((6, 1), "CUDA 12.6"), ((7, 0), "CUDA 12.6"), ((13, 0), "a later CUDA")],
    ids=["GTX 1080", "V100", "future"],
)
def test_a_card_with_no_kernels_is_refused_with_the_remedy(capability, remedy):
    message = rf"capability {capability[0]}.{capability[1]}, .* only for 7.5, 8.0, .*{remedy}"
    with stand_in(capability=capability), pytest.raises(UsageError, match=message):
        select_device(0)


@pytest.mark.parametrize("built", [["sm_75", "compute_120"], ["gfx90a", "gfx1100"]])
def test_ptx_and_rocm_are_let_through(built):
    with stand_in(capability=(13, 0)), pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch.cuda, "get_arch_list", lambda: built)
        assert select_device(0) == torch.device("cuda:0")


@pytest.mark.parametrize(("kind", "auto"), [("cuda", torch.bfloat16), ("mps", torch.float32)])
def test_gpu_0_is_cuda_or_else_mps(kind, auto):
    with stand_in(kind) as card:
        device = select_device(0)
        assert device == torch.device(kind, 0)
        assert select_dtype("auto", device) == auto
        before = card.generator.get_state()
        with own_random_state(device):
            seed_device(5, device)
            assert card.generator.initial_seed() == 5
        assert torch.equal(card.generator.get_state(), before)
        with pytest.raises(UsageError, match="GPU 1 was asked for, but torch sees 1"):
            select_device(1)
        with pytest.raises(UsageError, match="int8 is for CPUs"):
            select_dtype("int8", device)


@pytest.mark.parametrize("options", [{"fast_gpu": True}, {"world_size": 2, "gpu_ranks": [0, 1]}])
def test_mps_refuses_by_name_what_it_lacks(tmp_path, options):
    with stand_in("mps"), pytest.raises(SystemExit, match=f"{min(options)} needs CUDA"):
        train(tmp_path, **CHARACTERS | {"gpu_ranks": [0]} | options)
    assert list(tmp_path.glob("model*")) == []
