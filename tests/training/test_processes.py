"""Training in two gloo processes on the CPU, and reading a corpus in several."""

import os
import socket
import subprocess
import sys

import pytest
from torch.testing import assert_close

from onmt_ext.checkpoint import Checkpoint
from onmt_ext.cli import build_vocab
from onmt_ext.data import loader
from onmt_ext.processes import pool
from onmt_ext.training import data
from tests.support import (
    CHARACTERS,
    RADICALS,
    lines_of,
    log_of,
    toy_pairs,
    train,
    write_config,
)

TWO = {"world_size": 2}
RUN = RADICALS | {"phonetic_decoder": True, "dropout": 0.3, "valid": [("犬", "虎虎虎")]}
RUN |= {"valid_steps": 3, "decay_method": "plateau", "normalization": "tokens"}


def weights(path):
    return Checkpoint.load(path).weights


def start_torchrun_ranks(configs, port):
    """Start each rank as torchrun does, but with no agent that would stop one for the other."""
    meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port), "GLOO_SOCKET_IFNAME": "lo"}
    meeting |= {"TORCHELASTIC_RUN_ID": "test", "WORLD_SIZE": "2", "OMP_NUM_THREADS": "1"}
    return [
        subprocess.Popen(
            [sys.executable, "-m", "onmt_ext", "train", "-config", config],
            env=os.environ | meeting | {"RANK": str(rank), "LOCAL_RANK": str(rank)},
            stderr=subprocess.PIPE,
            text=True,
        )
        for rank, config in enumerate(configs)
    ]


@pytest.fixture
def port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def test_two_processes_make_the_update_of_one_on_the_joined_batch(tmp_path):
    options = CHARACTERS | {"optim": "sgd", "learning_rate": 1, "train_steps": 3}
    one = train(tmp_path / "one", toy_pairs(32), **options, batch_size=32)
    two = train(tmp_path / "two", toy_pairs(32), **options, **TWO, batch_size=16)
    assert_close(weights(two), weights(one))
    assert [path.name for path in two.parent.glob("model*")] == ["model_step_3.pt"]


def test_sigterm_saves_and_torchrun_resumes_to_the_weights_of_one_process(tmp_path):
    (folder := tmp_path / "two").mkdir()
    config = write_config(folder, **RUN, **TWO, train_steps=0, report_every=1)
    command = ["-m", "onmt_ext", "train", "-config", config]
    with subprocess.Popen([sys.executable, *command], stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if "Step  4" in line)
        process.terminate()
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 130

    (saved,) = folder.glob("model_step_*.pt")
    steps = Checkpoint.load(saved).step + 7
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr"]
    resuming = ["-train_from", saved, "-train_steps", str(steps)]
    torchrun += ["127.0.0.1", "--nproc-per-node", "2", *command, *resuming]
    log = subprocess.run(torchrun, stderr=subprocess.PIPE, text=True, check=True).stderr
    assert log.count("in 2 processes") == 1

    whole = train(tmp_path / "one", **RUN, accum_count=2, train_steps=steps)
    assert_close(weights(folder / whole.name), weights(whole), atol=1e-4, rtol=0)
    progress = [
        Checkpoint.load(path).progress | {"seconds": 0} for path in (folder / whole.name, whole)
    ]
    assert_close(*progress, atol=0, rtol=1e-3)


@pytest.mark.parametrize("victim", [0, 1])
def test_when_one_rank_dies_the_other_exits(tmp_path, port, victim):
    config = write_config(tmp_path, **CHARACTERS, train_steps=0, report_every=1)
    ranks = start_torchrun_ranks([config, config], port)
    next(line for line in ranks[0].stderr if "Step  3" in line)
    ranks[victim].kill()
    logs = [rank.communicate(timeout=60)[1] for rank in ranks]
    assert ranks[1 - victim].returncode == 1
    assert "error: lost another process of this run" in logs[1 - victim]
    assert "Traceback" not in logs[1 - victim]
    if victim:  # the leader keeps what it had
        assert Checkpoint.load(next(tmp_path.glob("model_step_*.pt"))).step >= 3


def test_machines_with_different_corpora_are_refused(tmp_path, port):
    for name in "ab":
        (tmp_path / name).mkdir()
    configs = [write_config(tmp_path / name, toy_pairs(20, name), **CHARACTERS) for name in "ab"]
    for rank in start_torchrun_ranks(configs, port):
        assert "differ in their corpora" in rank.communicate(timeout=60)[1]


def test_a_mistake_is_reported_once_for_all_processes(tmp_path, capfd):
    train(tmp_path, **CHARACTERS)
    with pytest.raises(SystemExit, match="already has checkpoints"):  # which only rank 0 sees
        train(tmp_path, **CHARACTERS, **TWO)
    assert "Traceback" not in log_of(capfd)


@pytest.fixture
def in_workers(monkeypatch, four_cores):
    monkeypatch.setattr(pool, "_repays", lambda *_: True)
    monkeypatch.setattr(loader, "_CHUNK", 4)


def test_later_jobs_go_to_other_processes_and_keep_their_order(in_workers):
    jobs = iter(range(30))
    results = list(pool.map_in_processes(lambda job: (job, os.getpid()), jobs, 30, cores=4))
    assert [job for job, _ in results] == list(range(30))
    assert [pid == os.getpid() for _, pid in results] == [True] * 2 + [False] * 28


def test_a_corpus_read_in_several_processes(tmp_path, in_workers, capsys):
    pairs = [("犬", "狗")] * 20 + [("猫海", "猫"), ("", "海")] * 15
    build_vocab.main(["-config", write_config(tmp_path, pairs, **RADICALS)])
    assert "35 pairs; skipped 15 with an empty side" in log_of(capsys)
    assert lines_of(tmp_path / "model.vocab.src") == ["犬\t20", "猫\t15", "海\t15"]
    assert lines_of(tmp_path / "model.vocab.src_feat0") == ["犬\t35", "水\t15"]
    with pytest.raises(SystemExit, match="line 22: one side is empty"):
        train(tmp_path, pairs, **RADICALS, skip_empty_level="error")


def test_an_epoch_read_ahead_is_the_one_that_would_have_been_read(tmp_path, monkeypatch):
    options = CHARACTERS | {"transforms": ["segment", "tokendrop"], "train_steps": 10}
    expected = train(tmp_path / "a", **options)
    monkeypatch.setattr(data, "_SLOW_READING", 0)
    load, passes = loader.CorpusLoader.load, []
    monkeypatch.setattr(loader.CorpusLoader, "load", lambda *a: passes.append(a) or load(*a))
    assert_close(weights(train(tmp_path / "b", **options)), weights(expected), atol=0, rtol=0)
    assert len(passes) == 2  # for the vocabulary and the first epoch, but not for the second
