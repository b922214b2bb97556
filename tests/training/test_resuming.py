"""What may change between a checkpoint and the run that goes on from it."""

import re
from dataclasses import replace

import pytest
from torch.testing import assert_close

from onmt_ext.checkpoint import Checkpoint
from onmt_ext.cli import build_vocab
from onmt_ext.cli import train as train_command
from onmt_ext.data.vocab import is_filler
from tests.support import (
    CHARACTERS,
    RADICALS,
    ROOT,
    lines_of,
    log_of,
    snapshot,
    toy_pairs,
    train,
    write_config,
    write_corpus,
    write_lines,
)

RUN = CHARACTERS | {"valid": toy_pairs(5), "valid_steps": 2}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"valid": toy_pairs(5, seed=9)}, "source text of the validation corpus differs"),
        ({"valid": None}, "number of validation corpora was 1, not 0"),
        ({"pairs": toy_pairs(200)[::-1]}, "target text of the training corpus differs"),
        ({"tgt_segmenter": "zh"}, "tgt_segmenter was char, not zh"),
        ({"tgt_segmenter": "space"}, "tgt_segmenter of the training corpus was char, not space"),
        ({"transforms": ["segment"]}, "transforms of the training corpus was"),
        ({"early_stopping_criteria": "accuracy"}, "early_stopping_criteria was ppl, not accuracy"),
        ({"optim": "sgd"}, "optim is adam in .*, not sgd; set reset_optim: states"),
        ({"hidden_size": 64}, "dec_hid_size is 32 in .*, not 64"),
        ({"pointer": True}, "pointer is False in"),
        ({"tgt_vocab_size": 6}, "tgt_vocab_size is 32768 in .* update_vocab"),
        ({"src_embeddings": "vectors"}, "src_embeddings is None in"),
        ({"keep_checkpoint": 0}, "would save nothing"),
    ],
)
def test_a_resumed_run_names_what_it_cannot_obey_and_changes_nothing(tmp_path, change, message):
    options = RUN | {"log_file": str(tmp_path / "log")}
    start = str(train(tmp_path, **options))
    config = write_config(tmp_path, **options | change, train_from=start, train_steps=8)
    before = snapshot(tmp_path)
    with pytest.raises(SystemExit, match=message):
        train_command.main(["-config", config])
    assert snapshot(tmp_path) == before


def test_a_refused_run_leaves_no_folder_log_or_vocabulary(tmp_path):
    places = {name: str(tmp_path / f"new/{name}") for name in ("log_file", "src_vocab")}
    board = {"tensorboard": True, "tensorboard_log_dir": str(tmp_path / "board")}
    places["save_model"] = str(tmp_path / "other/deep/model")
    config = write_config(tmp_path, **RUN, **places, **board, share_decoder_embeddings=True)
    before = snapshot(tmp_path)
    with pytest.raises(SystemExit, match="two matrices of one shape"):  # the last check of all
        train_command.main(["-config", config])
    assert snapshot(tmp_path) == before


def test_the_same_text_in_another_file_and_encoding_is_the_same_run(tmp_path):
    whole, half = train(tmp_path / "a", **RUN, train_steps=8), train(tmp_path / "b", **RUN)
    files = {}
    for side in ("src", "tgt"):
        text = "\r\n".join(lines_of(tmp_path / f"b/train.{side}"))
        (path := tmp_path / f"moved.{side}").write_bytes(text.encode("utf-16"))
        files[f"path_{side}"] = str(path)
    data = {"x": files | {"encoding": "utf-16"}, "valid": write_corpus(tmp_path, "v", RUN["valid"])}
    resumed = train(tmp_path / "b", **RUN, data=data, train_from=str(half), train_steps=8)
    assert_close(Checkpoint.load(resumed).weights, Checkpoint.load(whole).weights, atol=0, rtol=0)


def test_a_new_run_from_a_checkpoint_has_a_new_history(tmp_path):
    start = str(train(tmp_path / "a", **RUN, train_steps=60))
    options = RUN | {"valid": [("犬", "猫猫猫")], "early_stopping": 1, "valid_steps": 61}
    train(tmp_path / "b", **options, train_from=start, train_steps=61)
    progress = Checkpoint.load(tmp_path / "b/model_best.pt").progress
    assert (progress["stalls"], [step for step, _ in progress["history"]]) == (0, [61])


def test_a_given_rate_and_beta_are_obeyed_and_the_rest_is_inherited(tmp_path, capsys):
    start = str(train(tmp_path, **RUN, adam_beta2=0.9))
    options = {"learning_rate": 0.002, "adam_beta1": 0.5, "optim": None, "train_steps": 6}
    saved = Checkpoint.load(train(tmp_path, **RUN, **options, train_from=start))
    (group,) = saved.optimizer["optimizer"]["param_groups"]
    assert (group["lr"], group["betas"]) == (0.002, (0.5, 0.9))
    assert "learning_rate was 0.01, not 0.002" in log_of(capsys)


def test_another_optimiser_takes_over_with_its_states_reset(tmp_path):
    start = train(tmp_path, **RUN)
    options = {"optim": "sgd", "learning_rate": 1, "max_grad_norm": 0.25, "reset_optim": "states"}
    after = train(tmp_path, **RUN, **options, train_from=str(start), train_steps=5)
    old, new = (Checkpoint.load(path).weights for path in (start, after))
    assert sum(((old[k] - new[k]) ** 2).sum() for k in old) == pytest.approx(0.25**2, rel=1e-3)


@pytest.mark.parametrize("reset", ["none", "states", "keep_states", "all"])
def test_a_given_seed_is_obeyed(tmp_path, reset):
    options = RUN | {"train_from": str(train(tmp_path / "a", **RUN)), "reset_optim": reset}
    biases = [
        Checkpoint.load(train(tmp_path / name, **options, seed=seed, train_steps=6)).weights[
            "generator.bias"
        ]
        for name, seed in (("b", 7), ("c", 7), ("d", 8))
    ]
    assert (biases[0] == biases[1]).all() and (biases[0] != biases[2]).any()


def test_a_damaged_checkpoint_gives_way_to_the_one_before(tmp_path):
    options = CHARACTERS | {"save_checkpoint_steps": 2, "train_steps": 8}
    whole = Checkpoint.load(train(tmp_path / "a", **options)).weights
    (last := train(tmp_path / "b", **options)).write_bytes(last.read_bytes()[:9999])
    (tmp_path / "b/model_step_6.pt").write_bytes(b"")
    options |= {"train_from": str(tmp_path / "b/model_step_4.pt"), "keep_checkpoint": 1}
    train(tmp_path / "b", **options | {"train_steps": 5})
    options["train_from"] = str(tmp_path / "b/model_step_5.pt")  # which rotation has kept
    assert_close(Checkpoint.load(train(tmp_path / "b", **options)).weights, whole, atol=0, rtol=0)


@pytest.mark.parametrize("named", [False, True])
def test_update_vocab_keeps_every_old_token_and_adds_the_new(tmp_path, named):
    options = RADICALS | {"phonetic_decoder": True}
    options |= {f"{side}_vocab": str(tmp_path / side) for side in ("src", "tgt") if named}
    start = train(tmp_path / "a", **options)
    options |= {"train_from": str(start), "update_vocab": True, "reset_optim": "all"}
    old, new = (
        Checkpoint.load(path).vocabs
        for path in (start, train(tmp_path / "b", [("馬", "马")], **options))
    )
    for side, added in (("source", "馬"), ("target", "马"), ("pinyin", "ma3")):
        was, now = (
            {t for t in getattr(v, side).ids_to_tokens if not is_filler(t)} for v in (old, new)
        )
        assert now == was | {added}
    assert new.sigma[new.target["狗"]] == new.pinyin["gou3"]


def test_a_vocabulary_counted_from_other_text_is_not_reused_unasked(tmp_path):
    def target_tokens(folder, **options):
        model = train(tmp_path, [("馬犬", "马狗")], **options, save_model=str(tmp_path / folder))
        return Checkpoint.load(model).vocabs.target

    named = CHARACTERS | {f"{side}_vocab": str(tmp_path / side) for side in ("src", "tgt")}
    for options in (CHARACTERS, named):
        build_vocab.main(["-config", write_config(tmp_path, **options)])
    with pytest.raises(
        SystemExit, match=r"source text of the training corpus differs.*reuse_vocab"
    ):
        target_tokens("model", **named)
    assert "马" in target_tokens("model", **CHARACTERS)
    (tmp_path / "model_step_4.pt").unlink()
    assert "马" not in target_tokens("model", **named, reuse_vocab=True)
    (tmp_path / "model_step_4.pt").unlink()
    for side, token in (("src", "犬"), ("tgt", "狗")):  # edited, they are the user's own
        write_lines(tmp_path / side, [token, "鲸"])
    assert "鲸" in target_tokens("model", **named)


def test_a_new_vocabulary_file_is_not_ignored_in_fine_tuning(tmp_path):
    start = str(train(tmp_path / "a", **CHARACTERS))
    vocab = write_lines(tmp_path / "vocab", ["狗\t5", "鲸\t3"])
    with pytest.raises(SystemExit, match=r"has tokens that .* lacks; set update_vocab"):
        train(tmp_path / "b", **CHARACTERS, tgt_vocab=vocab, train_from=start, train_steps=6)


def test_fine_tuning_without_the_models_transforms_is_refused(tmp_path):
    start = str(train(tmp_path / "a", **CHARACTERS))
    with pytest.raises(SystemExit, match="not cut as it was"):
        train(tmp_path / "b", train_from=start, train_steps=6)
    cut_beforehand = toy_pairs(50, separator=" ")
    assert train(tmp_path / "c", cut_beforehand, train_from=start, train_steps=6).exists()


def test_an_older_checkpoint_keeps_its_own_dropout_and_pinyin_through_every_resumption(tmp_path):
    start = ROOT / "tests/checkpoint/formats/format1-phonetic.pt"
    options = RADICALS | Checkpoint.load(start).model_config.values()
    options |= {"embedding_dropout": False, "pinyin_in_context": True}
    for _ in range(2):
        steps = Checkpoint.load(start).step + 1
        start = train(tmp_path, **options, train_from=str(start), train_steps=steps)
        saved = Checkpoint.load(start).options
        names = ("embedding_dropout", "pinyin_in_context", "pinyin_conventions")
        assert [saved[name] for name in names] == [True, False, 1]


def test_a_run_with_no_fingerprint_shows_another_dev_set_by_its_score(tmp_path):
    start = train(tmp_path, **RUN, train_steps=40)
    for path in (start, tmp_path / "model_best.pt"):
        replace(Checkpoint.load(path), fingerprint=None).save(path)
    options = RUN | {"train_from": str(start), "train_steps": 41}
    with pytest.raises(SystemExit, match="the validation corpus differs"):
        train(tmp_path, **options | {"valid": [("犬", "猫猫")]})
    assert train(tmp_path, **options).name == "model_step_41.pt"


def test_a_single_pass_is_one_of_each_corpus(tmp_path, capsys):
    """One pair a step, so the log shows each one's length."""
    data = {
        name: write_corpus(tmp_path, name, [("犬" * length, "狗")] * count) | {"weight": weight}
        for name, length, count, weight in (("a", 1, 9, 1), ("b", 2, 3, 5))
    }
    options = {"single_pass": True, "train_steps": 0, "batch_size": 1, "report_every": 1}
    train(tmp_path, **CHARACTERS, data=data, **options)
    assert sorted(re.findall(r"bsz: +(\d)/", log_of(capsys))) == ["1"] * 9 + ["2"] * 3


@pytest.mark.parametrize(
    "options",
    [
        {"learning_rate": 1e6, "train_steps": 3},
        {"learning_rate": 1e6, "train_steps": 1, "valid": toy_pairs(5)},
        {"learning_rate": 300, "train_steps": 0},
    ],
)
def test_divergence_is_an_error_and_is_not_saved(tmp_path, options):
    with pytest.raises(SystemExit, match="training has diverged"):
        train(tmp_path, **CHARACTERS, optim="sgd", **options)
    assert not list(tmp_path.glob("*.pt"))


def test_losing_many_pairs_is_a_warning_that_names_the_limit(tmp_path, capsys):
    options = CHARACTERS | {"transforms": ["segment", "filtertoolong"], "src_seq_length": 2}
    train(tmp_path, [("犬", "狗")] * 3 + [("犬犬犬", "狗")] * 7, **options)
    assert re.search(r"WARNING.* loses 7 of 10 pairs .* src_seq_length", log_of(capsys))


def test_an_option_of_a_transform_that_does_not_run_is_refused(tmp_path):
    with pytest.raises(SystemExit, match="src_prefix needs the prefix transform"):
        train(tmp_path, **CHARACTERS, src_prefix="x")
    data = {"a": write_corpus(tmp_path, "a", toy_pairs(5)) | {"tgt_suffix": "x"}}
    with pytest.raises(SystemExit, match="tgt_suffix needs the suffix transform"):
        train(tmp_path, **CHARACTERS, data=data)
    with pytest.raises(SystemExit, match="src_seq_length needs the filtertoolong transform"):
        train(tmp_path, **CHARACTERS, src_seq_length=4)
