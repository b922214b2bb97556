"""Toy corpora, tiny models and ways to run commands, shared by the tests."""

import os
import random
import subprocess
import sys
import time
import timeit
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch
import yaml

from onmt_ext.checkpoint import Checkpoint
from onmt_ext.cli import train as train_command
from onmt_ext.cli import translate as translate_command
from onmt_ext.config.data import VocabConfig
from onmt_ext.config.model import ModelConfig
from onmt_ext.data.corpora import CorpusConfig
from onmt_ext.data.corpus import TokenisedCorpus
from onmt_ext.data.loader import CorpusLoader
from onmt_ext.data.preprocessing import Preprocessing
from onmt_ext.data.vocabularies import build_vocabularies
from onmt_ext.models.model import Model

ROOT = Path(__file__).parent.parent

# The toy task is to translate character by character. 他, 她 and 它 share the reading ta1.
LEXICON = dict(zip("犬猫鳥魚彼女其海", "狗猫鸟鱼他她它海", strict=True))

RNNSEARCH = {"decoder_type": "rnnsearch", "rnn_type": "GRU", "global_attention": "mlp"}
TRANSFORMER = {
    **{"encoder_type": "transformer", "decoder_type": "transformer", "position_encoding": True},
    **{"heads": 2, "transformer_ff": 64, "word_vec_size": 32, "attention_dropout": 0.0},
    **{"param_init": 0, "param_init_glorot": True, "learning_rate": 0.005},
}
POINTER = {  # over a Transformer's
    **{"pointer": True, "scale_embeddings": True},
    **{"position_encoding": False, "max_relative_positions": -1},
}
CHARACTERS = {"transforms": ["nfkc", "segment"], "src_segmenter": "char", "tgt_segmenter": "char"}
RADICALS = CHARACTERS | {"transforms": ["nfkc", "segment", "radicals"]}
SMALL_RUN = {
    "encoder_type": "brnn",
    "layers": 1,
    "hidden_size": 32,
    "word_vec_size": 16,
    "optim": "adam",
    "learning_rate": 0.01,
    "param_init": 0.3,
    "max_grad_norm": 1,
    "dropout": 0.0,
    "batch_size": 32,
    "train_steps": 4,
    "seed": 1,
}
UNTIL_LEARNT = {"train_steps": 600, "start_decay_steps": 400, "decay_steps": 50}


TINY_TRANSFORMER = {  # for `random_model`
    **{"encoder_type": "transformer", "decoder_type": "transformer", "position_encoding": True},
    **{"src_word_vec_size": 9, "tgt_word_vec_size": 12, "heads": 2, "transformer_ff": 10},
    **{"enc_layers": 2, "dec_layers": 2},
}


# fugashi has no build for every Python.
NEEDS_JA = pytest.mark.skipif(not find_spec("fugashi"), reason="needs the extra ja")
RAW_SEGMENTERS = ["char", "zh", pytest.param("ja", marks=NEEDS_JA), "en"]


def toy_pairs(count, seed=0, separator=""):
    rng = random.Random(seed)
    sources = [rng.choices(list(LEXICON), k=rng.randint(1, 5)) for _ in range(count)]
    return [(separator.join(s), separator.join(map(LEXICON.get, s))) for s in sources]


def write_lines(path, lines):
    path.write_bytes("".join(f"{line}\n" for line in lines).encode())
    return str(path)


def lines_of(path):
    return Path(path).read_bytes().decode().split("\n")[:-1]


def snapshot(folder):
    """Every file's contents, and every folder."""
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def write_corpus(folder, name, pairs):
    sources, targets = zip(*pairs, strict=True)
    return {
        "path_src": write_lines(folder / f"{name}.src", sources),
        "path_tgt": write_lines(folder / f"{name}.tgt", targets),
    }


def write_config(folder, pairs=None, valid=None, **options):
    data = {"train": write_corpus(folder, "train", pairs or toy_pairs(200))}
    if valid:
        data["valid"] = write_corpus(folder, "valid", valid)
    config = SMALL_RUN | {"data": data, "save_model": str(folder / "model")} | options
    path = folder / "config.yaml"
    path.write_text(yaml.safe_dump(config))
    return str(path)


def train(folder, pairs=None, valid=None, **options):
    """Run onmt_train, and return the path of the last step's checkpoint."""
    folder.mkdir(exist_ok=True)
    train_command.main(["-config", write_config(folder, pairs, valid, **options)])
    return max(folder.glob("model_step_*.pt"), key=lambda path: int(path.stem.split("_")[-1]))


def translate(model, lines, *flags):
    """Run onmt_translate, and return the lines that it wrote."""
    source, output = write_lines(model.with_suffix(".in"), lines), model.with_suffix(".out")
    files = ["-model", model, "-src", source, "-output", output]
    translate_command.main([str(argument) for argument in (*files, *flags)])
    return lines_of(output)


def log_of(capsys):
    return capsys.readouterr().err


def run_module(*arguments, stdin=b"", **environment):
    command = [sys.executable, "-m", "onmt_ext", *map(str, arguments)]
    env = os.environ | environment
    return subprocess.run(command, input=stdin, capture_output=True, env=env, check=False)


def random_model(folder, pairs=None, spread=0.5, size_multiple=1, **options):
    """An untrained character model with radicals, as a checkpoint, and its corpus."""
    sizes = {"enc_hid_size": 12, "dec_hid_size": 12, "src_word_vec_size": 7, "tgt_word_vec_size": 6}
    sizes |= {"encoder_type": "brnn", "enc_layers": 1, "dec_layers": 1}
    config = ModelConfig(**sizes | {"feat_vec_size": 3} | options)
    transforms = ["segment", "radicals", *["pinyin"] * config.phonetic_decoder]
    preprocessing = Preprocessing(transforms, "char", "char")
    paths = write_corpus(folder, "random", pairs or toy_pairs(40))
    corpora = [CorpusConfig("train", preprocessing=preprocessing, **paths)]
    text = TokenisedCorpus(corpora, CorpusLoader())
    vocab_config = VocabConfig(save_model=str(folder / "none"), vocab_size_multiple=size_multiple)
    vocabs = build_vocabularies(text, corpora, vocab_config, config.pointer)
    torch.manual_seed(0)
    model = Model(config, vocabs)
    for weight in model.parameters():
        weight.detach().normal_(std=spread)
    checkpoint = Checkpoint(
        config.values(), vocabs, model.weights(), preprocessing.for_translation()
    )
    return checkpoint, text.numbered(vocabs)


def cpu_seconds(job):
    """The least of a few runs, with no collection of the suite's garbage in them."""
    return min(timeit.repeat(job, timer=time.process_time, repeat=2, number=1))


def reference_data(name):
    """A file of the reference data, which is kept beside the repository and not in it."""
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"the reference file {name} is not beside this checkout")
    return path
