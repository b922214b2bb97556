"""Training that is killed, runs out of disk, or meets a loss that is not finite."""

import multiprocessing
import os
import random
import resource
import signal
import time

import pytest
import torch
from torch.testing import assert_close

from onmt_ext.checkpoint import Checkpoint
from onmt_ext.cli import train as train_command
from onmt_ext.training import data, gradients
from onmt_ext.training.saver import Saver
from onmt_ext.training.updater import Updater
from tests.support import (
    CHARACTERS,
    RADICALS,
    log_of,
    toy_pairs,
    train,
    write_config,
)

# Each process is a fork of one that has imported the trainer, which saves seconds a time.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["tests.training.test_survival", "torch._dynamo"])


def run_trainer(arguments, largest_file=None):
    torch.set_num_threads(1)
    if largest_file:
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    train_command.main(arguments)


def start_trainer(config, *flags, **limits):
    process = PROCESSES.Process(
        target=run_trainer, args=(["-config", config, *flags],), kwargs=limits
    )
    process.start()
    return process


def last_step(folder):
    steps = [int(path.stem.split("_")[-1]) for path in folder.glob("model_step_*.pt")]
    return max(steps, default=0)


def wait_for_a_step_after(step, folder, process):
    while last_step(folder) <= step:
        assert process.is_alive()
        time.sleep(0.001)


def assert_same_run(actual, expected):
    actual, expected = Checkpoint.load(actual), Checkpoint.load(expected)
    assert_close(actual.weights, expected.weights, atol=0, rtol=0)
    assert_close(actual.raw_weights, expected.raw_weights, atol=0, rtol=0)
    assert_close(
        actual.progress | {"seconds": 0}, expected.progress | {"seconds": 0}, atol=0, rtol=0
    )
    assert_close(actual.optimizer, expected.optimizer, atol=0, rtol=0)


def test_a_run_killed_at_twenty_random_moments_ends_with_the_same_weights(tmp_path):
    options = RADICALS | {"transforms": ["segment", "tokendrop", "radicals"], "seed": 3}
    options |= {"phonetic_decoder": True, "dropout": [0.3, 0.1], "dropout_steps": [0, 30]}
    options |= {"accum_count": 2, "average_decay": 0.05, "decay_method": "plateau"}
    options |= {"learning_rate_decay": 0.9, "valid_steps": 3, "valid": [("犬", "猫猫")]}
    saving = {"save_checkpoint_steps": 1, "keep_checkpoint": 1}  # so that many kills hit a save
    (folder := tmp_path / "killed").mkdir()
    config = write_config(folder, **options, **saving, train_steps=0)

    def resuming():
        latest = Saver(str(folder / "model"), keep=1).latest()  # the best can be a step ahead
        return ["-train_from", str(latest)] if latest else []

    rng = random.Random(0)
    for _ in range(20):
        step, process = last_step(folder), start_trainer(config, *resuming())
        wait_for_a_step_after(step, folder, process)
        time.sleep(rng.uniform(0, 0.08))
        process.kill()
        process.join()
        assert process.exitcode == -signal.SIGKILL
        for path in folder.glob("*.pt"):
            Checkpoint.load(path).build_model()

    steps = 3 * (last_step(folder) // 3 + 2)
    train_command.main(["-config", config, *resuming(), "-train_steps", str(steps)])
    whole = train(tmp_path / "whole", **options, train_steps=steps)
    assert Checkpoint.load(whole).progress["stalls"] > 0
    assert_same_run(folder / whole.name, whole)
    assert_same_run(folder / "model_best.pt", whole.with_name("model_best.pt"))
    assert {path.name for path in folder.glob("model*")} == {whole.name, "model_best.pt"}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_saves_the_step_in_hand(tmp_path, monkeypatch, number):
    update = Updater.update

    def signalled_update(updater, *arguments):
        if updater.optimizer.training_step == 3:
            os.kill(os.getpid(), number)
        return update(updater, *arguments)

    monkeypatch.setattr(Updater, "update", signalled_update)
    before = signal.signal(number, signal.SIG_DFL)  # the suite itself may run under nohup
    with pytest.raises(SystemExit, match="130"):
        train(tmp_path / "a", **CHARACTERS, train_steps=9)
    assert Checkpoint.load(tmp_path / "a/model_step_3.pt").step == 3
    if number == signal.SIGHUP:
        signal.signal(number, signal.SIG_IGN)
        assert train(tmp_path / "b", **CHARACTERS, train_steps=9).name == "model_step_9.pt"
    signal.signal(number, before)


def test_a_signal_does_not_wait_for_an_epoch_to_be_read(tmp_path, monkeypatch):
    """An epoch has 7 batches and a step takes 2, so step 4 has drawn one when the signal comes."""
    options = CHARACTERS | {"accum_count": 2, "dropout": 0.2, "train_steps": 6}
    whole, epoch = train(tmp_path / "a", **options), data.TrainingData.epoch

    def slow_epoch(self, number):
        if number == 1:
            os.kill(os.getpid(), signal.SIGTERM)
            time.sleep(600)
        return epoch(self, number)

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(data.TrainingData, "epoch", slow_epoch)
        train(tmp_path / "b", **options)
    saved = str(tmp_path / "b/model_step_3.pt")
    assert_same_run(train(tmp_path / "b", **options, train_from=saved), whole)


def test_a_full_disk_leaves_the_last_checkpoint_and_says_so(tmp_path):
    good = train(tmp_path, **CHARACTERS, keep_checkpoint=1)
    before = good.read_bytes()
    flags = [
        "-config",
        str(tmp_path / "config.yaml"),
        "-train_from",
        str(good),
        "-train_steps",
        "6",
    ]
    with PROCESSES.Pool(1) as pool:
        message = pool.apply(message_of_a_full_disk, (flags, len(before) // 2))
    assert message.endswith("model_step_6.pt could not be written: File too large")
    assert list(tmp_path.glob("model*")) == [good] and good.read_bytes() == before


def message_of_a_full_disk(arguments, largest_file):
    with open(os.devnull, "w") as nowhere:  # noqa: PTH123
        os.dup2(nowhere.fileno(), 2)  # the limit would apply to a log in a file too
    try:
        run_trainer(arguments, largest_file)
    except BaseException as error:
        return str(error)


def test_two_runs_cannot_share_a_save_model(tmp_path):
    with (
        Saver(str(tmp_path / "model"), -1).claim(""),
        pytest.raises(SystemExit, match="another run is writing"),
    ):
        train(tmp_path, **CHARACTERS)
    assert train(tmp_path, **CHARACTERS).exists()


def spoil(monkeypatch, calls, part):
    """Make the loss or its gradient NaN in these calls of it."""
    branch_loss, count = gradients.branch_loss, iter(range(1, 10**6))

    def spoilt(*arguments):
        losses = branch_loss(*arguments)
        if next(count) not in calls:
            return losses
        if part == "gradient":
            return losses._replace(objective=losses.objective * torch.nan)
        return losses._replace(nll=losses.nll * torch.nan)

    monkeypatch.setattr(gradients, "branch_loss", spoilt)


@pytest.mark.parametrize("part", ["loss", "gradient"])
@pytest.mark.parametrize("optim", ["adam", "adadelta"])
def test_a_batch_that_is_not_finite_changes_nothing(tmp_path, monkeypatch, capsys, part, optim):
    """Every batch is the whole corpus, so a skipped one must leave no trace."""
    options = CHARACTERS | {"pairs": [("犬猫", "狗猫")], "max_grad_norm": 0, "optim": optim}
    clean = train(tmp_path / "a", **options)
    spoil(monkeypatch, {2, 3}, part)
    spoilt = train(tmp_path / "b", **options)
    assert_close(Checkpoint.load(spoilt).weights, Checkpoint.load(clean).weights, atol=0, rtol=0)
    assert log_of(capsys).count("Step 2: skipped a batch") == 2


def test_a_loss_that_stays_not_finite_stops_the_run(tmp_path, monkeypatch):
    spoil(monkeypatch, range(3, 99), "loss")
    with pytest.raises(SystemExit, match="at step 3 the loss was not finite for 10 batches"):
        train(tmp_path, **CHARACTERS, save_checkpoint_steps=1)
    assert last_step(tmp_path) == 2


def test_weights_that_overflow_are_never_saved(tmp_path):
    options = {"optim": "sgd", "learning_rate": 3e38, "max_grad_norm": 0, "param_init": 5}
    with pytest.raises(SystemExit, match="weights are not finite at step 1"):
        train(tmp_path, **CHARACTERS, **options, save_checkpoint_steps=1)
    assert not list(tmp_path.glob("*.pt"))


@pytest.mark.parametrize(
    "criterion", ["word_bleu", "char_bleu", "zh_bleu", "chrf", "TER", "accuracy"]
)
def test_early_stopping_on_a_score_that_tops_out_while_perplexity_falls(tmp_path, criterion):
    pairs = [("犬猫鳥魚海", "我们明天去北京的银行")]
    options = CHARACTERS | {"early_stopping": 2, "early_stopping_criteria": [criterion]}
    options |= {"valid_steps": 40, "train_steps": 400, "keep_checkpoint": 1}
    last = train(tmp_path, pairs, pairs, **options)
    best, final = (Checkpoint.load(path) for path in (tmp_path / "model_best.pt", last))
    assert (best.step, final.step) == (40, 120)
    assert best.progress["scores"][criterion.lower()] == pytest.approx(100 * (criterion != "TER"))
    assert final.progress["scores"]["ppl"] < best.progress["scores"]["ppl"]
    with pytest.raises(SystemExit, match="stopped early"):
        train(tmp_path, pairs, pairs, **options, train_from=str(last))


def test_scoring_translations_does_not_disturb_training(tmp_path, capsys):
    options = CHARACTERS | {"valid": toy_pairs(5), "valid_steps": 1, "dropout": 0.3}
    scored = train(tmp_path / "a", **options, valid_metrics=["BLEU"])
    plain = train(tmp_path / "b", **options)
    assert log_of(capsys).count("Validation zh_bleu") == 4
    assert_close(Checkpoint.load(scored).weights, Checkpoint.load(plain).weights, atol=0, rtol=0)
