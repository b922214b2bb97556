"""The options that we share with OpenNMT-py do what they say."""

import re

import pytest
import torch
from torch.testing import assert_close

from onmt_ext.checkpoint import Checkpoint
from onmt_ext.cli import average_models, release_model
from tests.support import (
    CHARACTERS,
    RADICALS,
    log_of,
    toy_pairs,
    train,
    translate,
    write_lines,
)

SOURCE = "encoder.embeddings.tables.0.weight"
TARGET = "decoder.embeddings.tables.0.weight"


def weights(path):
    return {name: torch.from_numpy(w) for name, w in Checkpoint.load(path).weights.items()}


def test_averaging_and_releasing_keep_the_phonetic_branch_and_the_preprocessing(
    phonetic_model, tmp_path
):
    start = Checkpoint.load(phonetic_model)
    options = RADICALS | {"train_from": str(phonetic_model), "train_steps": start.step + 5}
    later = train(tmp_path, **options)
    mean, released = tmp_path / "mean.pt", tmp_path / "released.pt"
    average_models.main(["-m", str(phonetic_model), str(later), "-o", str(mean)])
    release_model.main(["--model", str(later), "--output", str(released)])
    assert_close(
        weights(mean), {k: (w + weights(phonetic_model)[k]) / 2 for k, w in weights(later).items()}
    )
    assert released.stat().st_size < later.stat().st_size / 2
    for model in (mean, released):
        assert translate(model, ["犬鳥"], "--phonetic_alpha", 0.5) == ["狗鸟"]
    assert translate(mean, ["犬鳥"], "-model", mean, released) == ["狗鸟"]


def test_unlike_models_are_not_combined(radical_model, phonetic_model, tmp_path):
    output = ["-o", str(tmp_path / "out.pt")]
    with pytest.raises(SystemExit, match="same vocabularies"):
        average_models.main(["-m", str(radical_model), str(phonetic_model), *output])
    other = train(tmp_path, [("犬", "猫")], **RADICALS)
    with pytest.raises(SystemExit, match="same vocabularies"):
        translate(other, ["犬"], "-model", other, radical_model)
    with pytest.raises(SystemExit, match="ctranslate2 is not supported"):
        release_model.main(["-m", str(other), *output, "--format", "ctranslate2"])
    with pytest.raises(SystemExit, match="also an input"):
        release_model.main(["-m", str(other), "-o", str(other)])
    # An RNN with no pinyin decoder and PA-NMT make an ensemble, given the same vocabularies.
    assert translate(other, ["犬鳥"], "-model", radical_model, phonetic_model) == ["狗鸟"]


def test_update_vocab_keeps_what_was_learnt_of_old_tokens(phonetic_model, tmp_path):
    pairs = [("馬", "马")] * 500 + toy_pairs(200)[::-1]
    options = RADICALS | {
        "train_from": str(phonetic_model),
        "update_vocab": True,
        "reset_optim": "all",
    }
    untouched = train(tmp_path / "a", pairs, **options, learning_rate=0, train_steps=1)
    old, new = Checkpoint.load(phonetic_model), Checkpoint.load(untouched)
    assert new.vocabs.target["狗"] == old.vocabs.target["狗"] and "ma3" in new.vocabs.pinyin
    assert translate(untouched, ["犬鳥海", "彼女其"]) == ["狗鸟海", "他她它"]
    tuned = train(tmp_path / "b", pairs, **options, train_steps=40)
    assert translate(tuned, ["馬", "鳥"]) == ["马", "鸟"]


@pytest.mark.parametrize(
    ("reset", "step", "rate", "adam_steps"),
    [("none", 6, 0.01, 6), ("states", 6, 0.01, 2), ("keep_states", 6, 0.1, 6), ("all", 6, 0.1, 6)],
)
def test_reset_optim(tmp_path, capsys, reset, step, rate, adam_steps):
    first = train(tmp_path / "a", **CHARACTERS)
    options = {"train_from": str(first), "reset_optim": reset, "learning_rate": None}
    if reset in ("keep_states", "all"):
        options["learning_rate"] = rate
    log_of(capsys)
    saved = Checkpoint.load(
        train(tmp_path / "b", **CHARACTERS, **options, train_steps=6, report_every=1)
    )
    state = saved.optimizer["optimizer"]
    assert (saved.step, state["param_groups"][0]["lr"]) == (step, rate)
    assert state["state"][0]["step"] == adam_steps
    assert log_of(capsys).count("acc:") == (6 if reset == "all" else 2)


@pytest.mark.parametrize("header", [[], ["3 16"]], ids=["GloVe", "word2vec"])
def test_pretrained_embeddings_can_be_frozen(tmp_path, header):
    rows = [
        f"{word} {' '.join([value] * 16)} "
        for word, value in (("犬", "0.5"), ("狗", "-2"), ("x", "1"))
    ]
    options = {"both_embeddings": write_lines(tmp_path / "vectors", header + rows)}
    saved = Checkpoint.load(train(tmp_path, **CHARACTERS, **options, freeze_word_vecs_enc=True))
    assert saved.weights[SOURCE][saved.vocabs.source["犬"]].tolist() == [0.5] * 16
    moved = abs(saved.weights[TARGET][saved.vocabs.target["狗"]] + 2).max()
    assert 0 < moved < 0.05  # four steps of Adam at 0.01


def test_embeddings_as_a_tensor_and_faulty_vectors(tmp_path):
    torch.save(vectors := torch.randn(16, 20), tmp_path / "vectors.pt")
    options = {"pre_word_vecs_dec": str(tmp_path / "vectors.pt"), "freeze_word_vecs_dec": True}
    assert_close(weights(train(tmp_path / "a", **CHARACTERS, **options))[TARGET], vectors[:, :16])
    faulty = write_lines(tmp_path / "vectors", ["犬 1 2 3", "猫 1 2"])
    with pytest.raises(SystemExit, match="line 2: expected a word and 3 numbers"):
        train(tmp_path / "b", **CHARACTERS, src_embeddings=faulty)


@pytest.mark.parametrize("side", ["encoder", "decoder"])
def test_a_frozen_side_trains_only_its_embeddings(tmp_path, side):
    train(tmp_path, **CHARACTERS, **{f"freeze_{side}": True}, save_checkpoint_steps=1)
    first, last = (weights(tmp_path / f"model_step_{step}.pt") for step in (1, 4))
    unchanged = {name for name in first if first[name].equal(last[name])}
    assert unchanged == {name for name in first if name.startswith(side) and "emb" not in name}


def test_the_moving_average_by_hand(tmp_path):
    train(tmp_path, **CHARACTERS, average_decay=0.7, save_checkpoint_steps=1)
    steps = [Checkpoint.load(tmp_path / f"model_step_{step}.pt") for step in (1, 2, 3)]
    for before, after, share in ((steps[0], steps[1], 9 / 12), (steps[1], steps[2], 0.7)):
        expected = (1 - share) * before.weights[TARGET] + share * after.raw_weights[TARGET]
        assert_close(after.weights[TARGET], expected)


def test_dropout_follows_its_schedule(tmp_path):
    schedule = {"dropout": [0.0, 0.5], "dropout_steps": [0, 2], "save_checkpoint_steps": 1}
    train(tmp_path / "a", **CHARACTERS, **schedule)
    train(tmp_path / "b", **CHARACTERS, save_checkpoint_steps=1)
    same = [
        torch.equal(*(weights(tmp_path / run / f"model_step_{step}.pt")[TARGET] for run in "ab"))
        for step in (2, 3)
    ]
    assert same == [True, False]


@pytest.mark.parametrize(
    ("options", "rate"),
    [
        ({"decay_method": "noam", "warmup_steps": 16}, 32**-0.5 * 4 * 16**-1.5),
        ({"decay_method": "rsqrt", "warmup_steps": 2}, 4**-0.5),
        ({"start_decay_steps": 2, "decay_steps": 2, "learning_rate_decay": 0.1}, 0.01),
    ],
)
def test_the_rate_at_step_four(tmp_path, options, rate):
    saved = Checkpoint.load(train(tmp_path, **CHARACTERS, **options, learning_rate=1))
    assert saved.optimizer["optimizer"]["param_groups"][0]["lr"] == pytest.approx(rate)


def test_gradients_are_clipped_to_the_norm(tmp_path):
    options = {
        "optim": "sgd",
        "learning_rate": 1,
        "max_grad_norm": 0.25,
        "save_checkpoint_steps": 1,
    }
    train(tmp_path, **CHARACTERS, **options)
    first, second = (weights(tmp_path / f"model_step_{step}.pt") for step in (1, 2))
    change = torch.cat([(first[name] - second[name]).flatten() for name in first])
    assert change.norm().item() == pytest.approx(0.25, rel=1e-4)


@pytest.mark.parametrize("optim", ["adagrad", "adafactor"])
def test_the_other_optimisers_learn_and_resume(tmp_path, optim):
    options = RADICALS | {  # most of whose rows have no gradient
        "optim": optim,
        "pairs": [("犬猫", "狗猫"), ("鳥", "鸟")],
        "learning_rate": 0.05,
    }
    half = train(tmp_path, **options, train_steps=30)
    model = train(tmp_path, **options, train_steps=60, train_from=str(half))
    assert translate(model, ["犬猫", "鳥"]) == ["狗猫", "鸟"]


def test_a_single_pass_and_another_start_token(tmp_path):
    specials = {
        "default_specials": ["<s>", "<blank>", "</s>", "<unk>"],
        "decoder_start_token": "</s>",
    }
    model = train(
        tmp_path,
        [("犬", "狗")] * 32 * 25,
        **CHARACTERS,
        **specials,
        single_pass=True,
        train_steps=99,
    )
    assert model.name == "model_step_25.pt" and translate(model, ["犬"]) == ["狗"]
    assert Checkpoint.load(model).vocabs.target["<unk>"] == 3


def test_attention_scores_and_prefixes_from_the_command(radical_model, tmp_path, capsys):
    targets = write_lines(tmp_path / "targets", ["狗鸟", "", "鰯"])
    translate(radical_model, ["犬鳥", "", "猫"], "-attn_debug", "-tgt", targets, "-verbose")
    log = log_of(capsys)
    rows = re.findall(r"^ +(\S+) +(0\.\d+|1\.0+) +(0\.\d+|1\.0+)$", log, re.MULTILINE)
    assert [row[0] for row in rows] == ["狗", "鸟", "</s>"]
    assert all(float(a) + float(b) == pytest.approx(1) for _, a, b in rows)
    right, wrong = map(float, re.findall(r"GOLD \d: \[(\S+)\]", log))
    assert right > -0.1 and wrong < -5

    flags = ["-tgt", targets, "-tgt_file_prefix", "-ban_unk_token"]
    forced = translate(radical_model, ["犬鳥海", "猫", "犬犬"], *flags)
    assert forced[:2] == ["狗鸟海", "猫"] and forced[2].startswith("鰯")
    with pytest.raises(SystemExit, match=r"has 1, .*targets has 3"):
        translate(radical_model, ["犬"], "-tgt", targets)
