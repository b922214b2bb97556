"""CUDA against the CPU: loss, gradients, training and translations. `make gpu-check` runs these."""

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from onmt_ext.checkpoint import Checkpoint
from onmt_ext.kernels import runtime
from onmt_ext.training.gradients import Gradients
from onmt_ext.training.updater import Updater
from tests.architectures import ARCHITECTURES, assert_near, loss_and_gradients
from tests.support import (
    POINTER,
    RADICALS,
    RNNSEARCH,
    TRANSFORMER,
    UNTIL_LEARNT,
    random_model,
    toy_pairs,
    train,
    translate,
)

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

MODELS = {
    "radical": RADICALS,
    "pa-nmt": RADICALS | RNNSEARCH | {"phonetic_decoder": True},
    "transformer": RADICALS | TRANSFORMER | {"feat_merge": "sum"},
    "pointer": RADICALS | TRANSFORMER | POINTER | {"feat_merge": "sum", "consistency": 1},
}


@pytest.fixture(autouse=True)
def cuda():
    device = runtime.select_device(0)
    runtime.select_dtype("fp32", device)
    yield device
    torch.cuda.set_sync_debug_mode("default")
    torch.cuda.synchronize()
    torch.cuda.set_stream(torch.cuda.default_stream())


@pytest.mark.parametrize("replay", [False, True], ids=["eager", "graphs"])
@pytest.mark.parametrize(("packing", "tolerance"), [(torch.float32, 1e-4), (torch.bfloat16, 0.1)])
@pytest.mark.parametrize("name", ARCHITECTURES)
def test_loss_and_gradients_stay_near_the_cpus_float64(tmp_path, name, packing, tolerance, replay):
    tuned = loss_and_gradients(tmp_path, name, torch.float32, packing, "cuda", replay)
    assert_near(tuned, loss_and_gradients(tmp_path, name), tolerance)


def test_a_replayed_graph_draws_new_dropout(tmp_path, cuda):
    checkpoint, corpus = random_model(tmp_path)
    model = checkpoint.build_model().to(cuda)
    model.decoder.drop.rate = 0.5
    gradients = Gradients(model, checkpoint.vocabs, torch.float32, replay=True)
    assert len({gradients.add(corpus, np.arange(8))[0, 0].item() for _ in range(4)}) == 4


@pytest.mark.parametrize("fast", [False, True], ids=["default", "fast_gpu"])
@pytest.mark.parametrize("optim", ["sgd", "adadelta"])
@pytest.mark.parametrize("name", MODELS)
def test_training_follows_the_cpu(tmp_path, name, optim, fast):
    options = MODELS[name] | {"optim": optim, "learning_rate": 0.1, "train_steps": 20}
    on_cpu = train(tmp_path / "cpu", **options)
    on_gpu = train(tmp_path / "gpu", **options, gpu_ranks=[0], fast_gpu=fast)
    expected = Checkpoint.load(on_cpu).weights
    assert_close(Checkpoint.load(on_gpu).weights, expected, atol=1e-3, rtol=0)


@pytest.mark.parametrize("name", MODELS)
def test_fast_gpu_never_waits_for_the_gpu(tmp_path, monkeypatch, name):
    update = Updater.update

    def strict_update(updater, *arguments):
        if updater.optimizer.training_step > 21:  # three epochs have shown it every shape
            torch.cuda.set_sync_debug_mode("error")
        update(updater, *arguments)
        torch.cuda.set_sync_debug_mode("default")

    monkeypatch.setattr(Updater, "update", strict_update)
    model = train(tmp_path, **MODELS[name], gpu_ranks=[0], fast_gpu=True, train_steps=30)
    assert Checkpoint.load(model).step == 30


@pytest.mark.parametrize("name", MODELS)
def test_a_model_learns_in_bf16_and_translates_as_on_the_cpu(tmp_path, name):
    pairs, options = toy_pairs(2000), MODELS[name] | UNTIL_LEARNT | {"model_dtype": "auto"}
    model = train(tmp_path, pairs, pairs[:20], **options, gpu_ranks=[0], fast_gpu=True)
    sources, targets = zip(*toy_pairs(100, seed=1), strict=True)
    translations = translate(model, sources, "-gpu", 0, "-replace_unk")
    assert translations == translate(model, sources)
    for lines in (translations, translate(model, sources, "-gpu", 0, "-precision", "bf16")):
        assert np.mean(np.array(lines) == targets) >= 0.9


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
@pytest.mark.parametrize("fast", [False, True], ids=["default", "fast_gpu"])
def test_two_gpus_equal_one(tmp_path, fast):
    options = RADICALS | {"optim": "sgd", "train_steps": 20, "fast_gpu": fast}
    one = train(tmp_path / "one", **options, gpu_ranks=[0], accum_count=2)
    two = train(tmp_path / "two", **options, gpu_ranks=[0, 1], world_size=2)
    assert_close(Checkpoint.load(two).weights, Checkpoint.load(one).weights, atol=1e-4, rtol=0)
