"""`onmt_ext.train`, as a guest in another program."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from torch.testing import assert_close

import onmt_ext
from onmt_ext.checkpoint import Checkpoint
from onmt_ext.config.files import read_options
from tests.support import CHARACTERS, toy_pairs, train, write_config

HOST = """
import gc, logging, random, signal, sys
import numpy, torch
import onmt_ext

def state():
    loggers = logging.getLogger(), logging.getLogger("onmt_ext")
    return (
        torch.get_num_threads(),
        [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
        [(logger.level, list(logger.handlers), logger.disabled) for logger in loggers],
        (random.getstate(), numpy.random.get_state()[1].tolist(), torch.get_rng_state().tolist()),
        gc.get_freeze_count(),
    )

@onmt_ext.register_feature("handler")
def handler(token):
    return signal.getsignal(signal.SIGTERM) is signal.SIG_DFL

torch.set_num_threads(3)
before = state()
print(onmt_ext.train(sys.argv[1]), state() == before)
"""


@pytest.mark.parametrize("world_size", [1, 2])
def test_it_leaves_its_host_as_it_was(tmp_path, world_size):
    """The script has no guard for `__main__`, which other processes must not need."""
    options = CHARACTERS | {"transforms": ["segment", "tokendrop", "handler"], "dropout": 0.3}
    options |= {"log_file": str(tmp_path / "log"), "valid_metrics": ["word_bleu"]}
    config = write_config(tmp_path, None, toy_pairs(5), **options, world_size=world_size)
    (script := tmp_path / "host.py").write_text(HOST)
    result = subprocess.run([sys.executable, script, config], capture_output=True, text=True)
    assert (result.stdout, result.stderr) == (f"{tmp_path / 'model_best.pt'} True\n", "")
    assert "Validation perplexity" in (tmp_path / "log").read_text(encoding="utf-8")


def test_a_mapping_in_any_thread_trains_what_the_command_does(tmp_path):
    expected = train(tmp_path, **CHARACTERS, dropout=0.3)
    options = read_options(tmp_path / "config.yaml") | {"save_model": tmp_path / "api/model"}
    options["data"]["train"]["path_src"] = tmp_path / "train.src"
    with ThreadPoolExecutor(1) as thread:
        path = thread.submit(onmt_ext.train, options).result()
    assert path == tmp_path / "api/model_step_4.pt"  # the last, with nothing to validate on
    assert_close(Checkpoint.load(path).weights, Checkpoint.load(expected).weights, atol=0, rtol=0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hiden_size": 8}, "the nearest is hidden_size"),
        ({"keep_checkpoint": 0}, "would save nothing"),
        ({"data": None}, "data is required"),
    ],
)
def test_a_mistake_is_an_exception(tmp_path, options, message):
    with pytest.raises(onmt_ext.UsageError, match=message):
        onmt_ext.train({"extends": write_config(tmp_path), **options})
