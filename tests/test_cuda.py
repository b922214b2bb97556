"""CUDA against the CPU: loss, gradients, training and translations. `make gpu-check` runs these."""

import gc
from copy import deepcopy

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from onmt_ext import Translator
from onmt_ext.checkpoint import Checkpoint
from onmt_ext.config.translation import TranslatorConfig
from onmt_ext.kernels import runtime
from onmt_ext.training.gradients import Gradients
from onmt_ext.training.updater import Updater
from tests.architectures import ARCHITECTURES, assert_near, loss_and_gradients
from tests.gpu.support import CPU, OPTIMISERS, Steps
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
# A batch of these takes far more than the 2 MB in which CUDA's allocator deals.
WIDE = {"enc_hid_size": 256, "dec_hid_size": 256, "spread": 0.05}


@pytest.fixture(autouse=True)
def cuda():
    yield runtime.select_device(0)
    torch.cuda.set_per_process_memory_fraction(1.0)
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
    options = MODELS[name] | {"layers": 2, "dropout": 0.1}  # with which cuDNN itself would wait
    update = Updater.update

    def strict_update(updater, *arguments):
        if updater.optimizer.training_step > 21:  # three epochs have shown it every shape
            torch.cuda.set_sync_debug_mode("error")
        update(updater, *arguments)
        torch.cuda.set_sync_debug_mode("default")

    monkeypatch.setattr(Updater, "update", strict_update)
    model = train(tmp_path, **options, gpu_ranks=[0], fast_gpu=True, train_steps=30)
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


@pytest.mark.parametrize("optim", OPTIMISERS)
def test_a_skipped_batch_moves_nothing(tmp_path, cuda, optim):
    steps = Steps(random_model(tmp_path), cuda, optim)
    steps.update(range(4))
    before = steps.weights(), deepcopy(steps.optimizer.state_dict())
    steps.model.generator.bias.register_hook(lambda grad: grad * torch.nan)
    steps.update(range(4))
    assert steps.settle().batches == 1
    np.testing.assert_equal((steps.weights(), steps.optimizer.state_dict()), before)


def test_graphs_of_several_shapes_share_their_buffers(tmp_path, cuda):
    made = random_model(tmp_path, **ARCHITECTURES["deep-gru"])
    on_cpu, on_gpu = Steps(made, CPU), Steps(made, cuda, replay=True)
    for count in (2, 17, 2, 20, 40, 39, 2, 19, 38):
        on_cpu.update(range(count))
        on_gpu.update(range(count))
    assert_close(on_gpu.weights(), on_cpu.weights(), atol=1e-4, rtol=0)


def test_a_seed_decides_a_deep_encoders_dropout(tmp_path, cuda):
    made, losses = random_model(tmp_path, **ARCHITECTURES["deep-gru"]), []
    for seed in (1, 2, 1):
        steps = Steps(made, cuda)
        steps.update(range(8), dropout=0.5, seed=seed)
        losses.append(steps.settle().loss)
    assert losses[0] == pytest.approx(losses[2]) != losses[1]


def limit_memory(work, share):
    """Leave only this share of what `work` takes."""
    gc.collect()
    torch.cuda.reset_peak_memory_stats()
    work()
    need = torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated()
    torch.cuda.empty_cache()
    limit = torch.cuda.memory_reserved() + share * need
    torch.cuda.set_per_process_memory_fraction(limit / torch.cuda.mem_get_info()[1])


@pytest.mark.parametrize("replay", [False, True], ids=["eager", "graphs"])
def test_a_batch_that_does_not_fit_is_split(tmp_path, cuda, replay):
    made = random_model(tmp_path, toy_pairs(4096), **WIDE)
    on_cpu, on_gpu = Steps(made, CPU), Steps(made, cuda, replay=replay)
    limit_memory(lambda: on_gpu.update(range(4096)), share=0.5)
    before = on_gpu.gradients.most_tokens
    on_gpu.update(range(4096))
    for _ in range(2):
        on_cpu.update(range(4096))
    assert on_gpu.gradients.most_tokens < before
    assert_close(on_gpu.weights(), on_cpu.weights(), atol=1e-4, rtol=0)


def test_translation_halves_a_batch_that_does_not_fit(tmp_path):
    checkpoint, _ = random_model(tmp_path, **WIDE)
    lines = [source for source, _ in toy_pairs(2048)]
    translator = Translator(checkpoint, TranslatorConfig(gpu=0, batch_size=2048, max_length=5))
    expected = [best.score for best in translator.translate(lines)]
    limit_memory(lambda: translator.translate(lines), share=0.5)
    failures = torch.cuda.memory_stats()["num_ooms"]
    assert [best.score for best in translator.translate(lines)] == pytest.approx(expected, abs=1e-3)
    assert torch.cuda.memory_stats()["num_ooms"] > failures


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
@pytest.mark.parametrize("fast", [False, True], ids=["default", "fast_gpu"])
def test_two_gpus_equal_one(tmp_path, fast):
    options = RADICALS | {"optim": "sgd", "train_steps": 20, "fast_gpu": fast}
    one = train(tmp_path / "one", **options, gpu_ranks=[0], accum_count=2)
    two = train(tmp_path / "two", **options, gpu_ranks=[0, 1], world_size=2)
    assert_close(Checkpoint.load(two).weights, Checkpoint.load(one).weights, atol=1e-4, rtol=0)
