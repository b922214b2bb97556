"""OpenNMT-py is the oracle: checkpoints pass both ways and give the same translations."""

import itertools
import re

import pytest
from torch.testing import assert_close

from onmt_ext.checkpoint import Checkpoint
from onmt_ext.cli import build_vocab
from onmt_ext.text.radicals import radical
from onmt_ext.text.tokens import join_features
from tests import subword_models
from tests.parity.peer import run_commands
from tests.support import (
    RADICALS,
    ROOT,
    TRANSFORMER,
    lines_of,
    log_of,
    toy_pairs,
    train,
    translate,
    write_config,
    write_lines,
)

GRID = itertools.product(["LSTM", "GRU"], [1, 2], ["dot", "general", "mlp"], [0, 1], [0, 1])
ARCHITECTURES = {
    f"{cell}-{layers}-{attention}-feed{feed}-feats{features}": {
        "rnn_type": cell,
        "layers": layers,
        "global_attention": attention,
        "input_feed": feed,
        "n_src_feats": features,
        "feat_merge": {"dot": "concat", "general": "sum", "mlp": "mlp"}[attention],
    }
    for cell, layers, attention, feed, features in GRID
} | {
    "one-way-bridge": {"encoder_type": "rnn", "bridge": True},
    "shared": {"share_vocab": True, "share_embeddings": True},
    "tied": {"word_vec_size": 32, "share_decoder_embeddings": True},
}
TRANSFORMERS = {
    "transformer": {"layers": 2},
    "transformer-features": {"n_src_feats": 1, "feat_merge": "sum", "add_qkvbias": True},
    "transformer-shaw": {"position_encoding": False, "max_relative_positions": 2},
    "transformer-rotary": {
        **{"position_encoding": False, "max_relative_positions": -1, "rotary_dim": 8},
        **{"layer_norm": "rms", "pos_ffn_activation_fn": "silu"},
    },
    "transformer-interleaved": {
        **{"position_encoding": False, "max_relative_positions": -1, "rotary_interleave": True},
        **{"pos_ffn_activation_fn": "gelu", "add_ffnbias": True},
    },
    "transformer-concat": {"position_encoding_type": "SinusoidalConcat"},
    "brnn-transformer": {"encoder_type": "brnn", "position_encoding": False},
}
ARCHITECTURES |= {name: TRANSFORMER | options for name, options in TRANSFORMERS.items()}
SEARCHES = {
    "default": [],
    "greedy": ["-beam_size", 1],
    "wu": ["-beam_size", 4, "-length_penalty", "wu", "-alpha", 0.6],
    "n-best": ["-beam_size", 3, "-n_best", 3, "-length_penalty", "none"],
    "blocking": ["-block_ngram_repeat", 2, "-min_length", 6, "-ignore_when_blocking", "狗"],
    "top-1": ["-beam_size", 1, "-random_sampling_topk", 1],
    "min-length": ["-min_length", 3, "-length_penalty", "none", "-ban_unk_token"],
}
THEIR_CAP = ["-max_length", 12, "-max_length_ratio", 0]
PLAIN = toy_pairs(300, separator=" ")
ANNOTATED = [(join_features(s.split(), list(map(radical, s.split()))), t) for s, t in PLAIN]


def sources(options):
    # OpenNMT-py drops a line that repeats within a batch.
    return list(dict.fromkeys(s for s, _ in (ANNOTATED if options.get("n_src_feats") else PLAIN)))[
        :25
    ]


def opennmt_translate(model, lines, features, name, *flags):
    source = write_lines(model.with_name(f"{name}.in"), lines)
    files = ["-model", model, "-src", source, "-output", model.with_name(f"{name}.opennmt")]
    return ["translate", *files, "-n_src_feats", features, *THEIR_CAP, *flags]


def assert_opennmt_runs(jobs):
    result = run_commands(jobs)
    assert result.returncode == 0, result.stderr[-3000:]
    return result.stderr


@pytest.fixture(scope="module")
def opennmt_models(tmp_path_factory):
    """Half-trained, so that search has real choices to make."""
    models, jobs = {}, []
    for index, (name, options) in enumerate(ARCHITECTURES.items()):
        folder, features = tmp_path_factory.mktemp(name), options.get("n_src_feats", 0)
        opennmt_only = {
            "src_vocab": str(folder / "vocab.src"),
            "tgt_vocab": str(folder / "vocab.tgt"),
            "save_data": str(folder / "data"),
            "transforms": ["inferfeats"],
            "num_workers": 0,
            "bucket_size": 300,
            "train_steps": 80,
        }
        config = write_config(folder, ANNOTATED if features else PLAIN, **opennmt_only, **options)
        models[name] = folder / "model_step_80.pt"
        jobs += [["build_vocab", "-config", config], ["train", "-config", config]]
        for search, flags in list(SEARCHES.items())[: 1 if index % 7 else None]:
            jobs.append(opennmt_translate(models[name], sources(options), features, search, *flags))
    assert_opennmt_runs(jobs)
    return models


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_an_opennmt_checkpoint_gives_opennmts_translations(opennmt_models, name):
    model = opennmt_models[name]
    assert len(set(lines_of(model.with_name("default.opennmt")))) > 3
    for output in model.parent.glob("*.opennmt"):
        ours = translate(model, sources(ARCHITECTURES[name]), *THEIR_CAP, *SEARCHES[output.stem])
        assert ours == lines_of(output), output.stem


def test_an_opennmt_checkpoint_can_take_raw_text(opennmt_models):
    model = opennmt_models["LSTM-1-dot-feed1-feats1"]
    raw = [line.replace(" ", "") for line in sources({})]
    flags = ["-transforms", "segment", "radicals", "-src_segmenter", "char", *THEIR_CAP]
    assert translate(model, raw, *flags) == lines_of(model.with_name("default.opennmt"))


def test_ensembles_and_given_targets_agree_with_opennmt(opennmt_models, capsys):
    rnn, transformer = opennmt_models["GRU-1-dot-feed1-feats0"], opennmt_models["transformer"]
    second = opennmt_models["LSTM-1-mlp-feed1-feats0"]
    lines = sources({})
    targets = write_lines(rnn.with_name("gold"), [dict(PLAIN)[line] for line in lines])
    prefixes = write_lines(rnn.with_name("prefixes"), ["鱼 海"] * len(lines))
    cases = {
        "ensemble": (rnn, ["-model", rnn, second]),
        "gold": (transformer, ["-tgt", targets]),
        "prefix": (rnn, ["-tgt", prefixes, "-tgt_file_prefix", "-beam_size", 1]),
    }
    jobs = [
        opennmt_translate(m, lines, 0, f"{name}-case", *flags) for name, (m, flags) in cases.items()
    ]
    log = assert_opennmt_runs(jobs)
    for name, (model, flags) in cases.items():
        expected = model.with_name(f"{name}-case.opennmt")
        assert translate(model, lines, *THEIR_CAP, *flags) == lines_of(expected), name
        expected.unlink()
    ours, opennmts = (
        float(re.search(r"GOLD SCORE: (\S+),", text)[1]) for text in (log_of(capsys), log)
    )
    assert ours == pytest.approx(opennmts, abs=2e-4)


@pytest.mark.parametrize("name", ["LSTM-2-general-feed1-feats0", "transformer"])
def test_training_continues_from_an_opennmt_checkpoint(opennmt_models, tmp_path, name):
    start = str(opennmt_models[name])
    calm = {"reset_optim": "keep_states", "learning_rate": 0.005, "start_decay_steps": 300}
    options = ARCHITECTURES[name] | calm | {"decay_steps": 25, "train_steps": 400}
    model = train(tmp_path, PLAIN, train_from=start, **options)
    right = [
        translation == t
        for translation, (_, t) in zip(translate(model, [s for s, _ in PLAIN]), PLAIN, strict=True)
    ]
    assert model.name == "model_step_400.pt" and sum(right) > 0.9 * len(PLAIN)


def test_our_checkpoints_load_in_opennmt(tmp_path):
    variants = {
        "radical": {"word_vec_size": 24, "feat_vec_size": 8},
        "no-feed": {"input_feed": 0, "layers": 2, "feat_merge": "sum"},
        "gru": {"rnn_type": "GRU", "global_attention": "mlp", "feat_merge": "mlp"},
        "transformer": TRANSFORMER | {"feat_merge": "sum", "average_decay": 0.01},
    }
    pairs = [(s.replace(" ", ""), t.replace(" ", "")) for s, t in PLAIN]
    models = [
        train(tmp_path / name, pairs, **RADICALS, **options, train_steps=40)
        for name, options in variants.items()
    ]
    assert_opennmt_runs(
        opennmt_translate(m, sources({"n_src_feats": 1}), 1, "ours") for m in models
    )
    raw = [line.replace(" ", "") for line in sources({})]
    for model in models:
        expected = [line.replace(" ", "") for line in lines_of(model.with_name("ours.opennmt"))]
        assert translate(model, raw, *THEIR_CAP) == expected


@pytest.mark.parametrize("option", ["pointer", "scale_embeddings"])
def test_opennmt_refuses_a_model_that_it_would_run_wrongly(tmp_path, option):
    model = train(tmp_path, **{option: True})
    result = run_commands([opennmt_translate(model, ["犬"], 0, "ours")])
    assert result.returncode != 0 and "Extra keys" in result.stderr


def test_a_recipe_fails_loudly_in_the_opennmt_trainer():
    vocab = ["-src_vocab", "vocab"]
    result = run_commands([["train", "-config", ROOT / "recipes/ja-zh-radical.yaml", *vocab]])
    assert result.returncode != 0 and "invalid choice: 'nfkc'" in result.stderr


def test_subwords_are_opennmts_in_vocabularies_and_translations(tmp_path, subwords):
    jobs, flags = [], {}
    for kind in subword_models.KINDS:
        (folder := tmp_path / kind).mkdir()
        files = {name: str(folder / name) for name in ("src_vocab", "tgt_vocab", "save_data")}
        options = {"transforms": [kind], "num_workers": 0, "bucket_size": 25, "train_steps": 40}
        config = write_config(folder, subword_models.PAIRS, **subwords[kind], **files, **options)
        flags[kind] = ["-transforms", kind, "-max_length", 12, "-max_length_ratio", 0]
        flags[kind] += [x for name, value in subwords[kind].items() for x in (f"-{name}", value)]
        paths = ["-model", folder / "model_step_40.pt", "-output", folder / "theirs"]
        source = write_lines(folder / "in", subword_models.SOURCES)
        jobs += [["build_vocab", "-config", config], ["train", "-config", config]]
        jobs += [["translate", *paths, "-src", source, *flags[kind]]]
    result = run_commands(jobs)
    assert result.returncode == 0, result.stderr[-3000:]
    for kind in subword_models.KINDS:
        folder = tmp_path / kind
        ours = translate(folder / "model_step_40.pt", subword_models.SOURCES, *flags[kind])
        assert ours == lines_of(folder / "theirs") and len(set(ours)) > 3
        theirs = [lines_of(folder / name) for name in ("src_vocab", "tgt_vocab")]
        build_vocab.main(["-config", str(folder / "config.yaml"), "-overwrite"])
        assert [lines_of(folder / name) for name in ("src_vocab", "tgt_vocab")] == theirs


@pytest.mark.parametrize("optim", ["sgd", "adagrad", "adadelta", "adam", "adafactor"])
def test_a_run_passes_both_ways_with_its_optimiser(tmp_path, optim):
    """Each step takes the whole corpus, so both trainers must make the same updates."""
    pairs = list(dict(PLAIN).items())[:20]
    options = {"optim": optim, "decay_method": "noamwd"}
    options |= {"warmup_steps": 3, "start_decay_steps": 4, "decay_steps": 2, "learning_rate": 0.2}
    options |= {name: str(tmp_path / name) for name in ("src_vocab", "tgt_vocab", "save_data")}
    options |= {"num_workers": 0, "bucket_size": 20, "save_checkpoint_steps": 2}
    whole = train(tmp_path / "ours", pairs, **options, train_steps=8)
    (folder := tmp_path / "theirs").mkdir()
    start = {"train_from": str(whole.with_name("model_step_2.pt")), "train_steps": 6}
    assert_opennmt_runs([["train", "-config", write_config(folder, pairs, **options, **start)]])
    back = train(
        folder, pairs, **options, train_from=str(folder / "model_step_6.pt"), train_steps=8
    )
    assert_close(Checkpoint.load(back).weights, Checkpoint.load(whole).weights, atol=2e-4, rtol=0)
