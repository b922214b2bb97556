import math
import re
import signal
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from onmt_ext.checkpoint import Checkpoint
from onmt_ext.cli import build_vocab
from onmt_ext.data.batches import BatchSize, epoch_batches
from onmt_ext.data.corpus import Corpus, Sentences
from onmt_ext.training.loss import branch_losses, reported_sums
from onmt_ext.training.statistics import Counts, Statistics
from onmt_ext.training.tensors import make_batch
from tests.support import (
    CHARACTERS,
    RADICALS,
    RNNSEARCH,
    lines_of,
    random_model,
    toy_pairs,
    train,
    write_config,
    write_lines,
)

PHONETIC = CHARACTERS | RNNSEARCH | {"phonetic_decoder": True}
CPU = torch.device("cpu")


def sigma_of(path):
    vocabs = Checkpoint.load(path).vocabs
    labels = [vocabs.pinyin.ids_to_tokens[index] for index in vocabs.sigma]
    return dict(zip(vocabs.target.ids_to_tokens, labels, strict=True))


@pytest.mark.parametrize(("banks", "reading"), [(3, "hang2"), (1, "xing2")])
def test_sigma_is_the_most_frequent_reading_in_the_corpus(tmp_path, banks, reading):
    pairs = [("銀行", "银行")] * banks + [("歩く", "行走")] * 2
    sigma = sigma_of(train(tmp_path, pairs, **PHONETIC))
    assert (sigma["行"], sigma["银"], sigma["</s>"], sigma["<unk>"]) == (
        reading,
        "yin2",
        "</s>",
        "<unk>",
    )


def test_a_word_outside_the_vocabulary_keeps_its_pinyin(tmp_path):
    pairs = [("a", "他"), ("b", "她")] * 3 + [("c", "女儿")] * 2 + [("d", "银行")]
    options = PHONETIC | {"tgt_segmenter": "zh", "tgt_vocab_size": 6}
    vocabs = Checkpoint.load(train(tmp_path, pairs, **options)).vocabs
    assert vocabs.target.ids_to_tokens[4:6] == ["他", "她"] and "女儿" not in vocabs.target
    assert vocabs.pinyin.ids_to_tokens[4:6] == ["ta1", "nv3er2"]


def test_each_decoder_reads_its_own_gold_history(tmp_path):
    pairs = [("銀行", "银行"), ("歩いて", "行走吧")]
    checkpoint, corpus = random_model(tmp_path, pairs, phonetic_decoder=True)
    vocabs = checkpoint.vocabs
    batch = make_batch(corpus, np.arange(2), vocabs, CPU)
    assert batch.history[0, 1].tolist() == vocabs.target(["<s>", "行", "走", "吧"])
    assert batch.history[1, 0, :3].tolist() == vocabs.pinyin(["<s>", "yin2", "hang2"])
    assert batch.gold[0].tolist() == vocabs.target(["银", "行", "</s>", "行", "走", "吧", "</s>"])
    pinyin = ["yin2", "hang2", "</s>", "xing2", "zou3", "ba5", "</s>"]
    assert batch.gold[1].tolist() == vocabs.pinyin(pinyin)
    assert batch.scored.tolist() == [0, 1, 2, 4, 5, 6, 7]


def test_the_joint_loss_of_a_model_that_knows_nothing(tmp_path):
    """With all weights 0, each decoder is uniform: over 4 + 3 words, and over 4 + 1 labels."""
    checkpoint, corpus = random_model(tmp_path, [("彼", "他她它")], 0.0, phonetic_decoder=True)
    batch = make_batch(corpus, np.arange(1), checkpoint.vocabs, CPU)
    losses = branch_losses(checkpoint.build_model(), batch)
    objectives = [loss.objective.item() for loss in losses]
    assert objectives == pytest.approx([4 * math.log(7), 4 * math.log(5)])
    statistics = Statistics()
    for _ in range(2):
        statistics.add([Counts.of(corpus, [0])], torch.stack(list(map(reported_sums, losses))))
    assert (statistics.perplexity, statistics.pinyin_perplexity) == pytest.approx((7, 5))


def test_both_perplexities_are_reported(tmp_path):
    board = {"tensorboard": True, "tensorboard_log_dir": str(tmp_path / "board")}
    log_file = tmp_path / "log"
    train(
        tmp_path, None, toy_pairs(10), **PHONETIC, **board, report_every=2, log_file=str(log_file)
    )
    log = log_file.read_text()
    assert re.search(r"Step  2/.* ppl: +\d.* pinyin ppl: \d", log)
    assert "Validation perplexity: " in log and "Validation pinyin perplexity: " in log
    assert b"valid/pinyin ppl" in next(tmp_path.glob("board/*/events*")).read_bytes()


def corpus_of(sizes, weights):
    lengths = np.random.default_rng(0).integers(1, 30, sum(sizes))
    sentences = Sentences([], lengths, lengths)
    return Corpus(sentences, sentences, sizes, weights)


@pytest.mark.parametrize(
    "size", [BatchSize(16), BatchSize(100, "tokens"), BatchSize(300, "tokens", 8)]
)
def test_an_epoch_uses_every_pair_once_in_a_new_order(size):
    corpus = corpus_of([501], [1])
    first, second = (epoch_batches(corpus, size, 200, seed=1, epoch=n) for n in (0, 1))
    assert sorted(np.concatenate(first)) == sorted(np.concatenate(second)) == list(range(501))
    assert not np.array_equal(np.concatenate(first), np.concatenate(second))
    for rows in first:
        longest = 1 if size.unit == "sents" else corpus.target.lengths[rows].max() + 2
        assert len(rows) * longest <= size.limit
    assert sum(len(rows) % size.multiple > 0 for rows in first) <= 3  # the last of each pool


def test_corpora_are_drawn_by_weight():
    """An epoch of 120 takes 30 and 90, so ten make 3 passes over one and 45 over the other."""
    corpus = corpus_of([100, 20], [1, 3])
    batches = [b for n in range(10) for b in epoch_batches(corpus, BatchSize(8), 1000, 1, n)]
    uses = Counter(np.concatenate(batches).tolist())
    assert [uses[row] for row in range(120)] == [3] * 100 + [45] * 20


def test_accumulating_equals_one_large_batch(tmp_path):
    options = CHARACTERS | {"optim": "sgd", "learning_rate": 1, "train_steps": 2}
    whole = train(tmp_path / "a", toy_pairs(32), **options, batch_size=32)
    halves = train(tmp_path / "b", toy_pairs(32), **options, batch_size=16, accum_count=2)
    assert_close(Checkpoint.load(whole).weights, Checkpoint.load(halves).weights)


def test_early_stopping_keeps_the_best_and_a_plateau_halves_the_rate(tmp_path, capsys):
    """Validation contradicts training, so after the start it can only get worse."""
    schedule = {"decay_method": "plateau", "valid_epochs": 2, "early_stopping": 3, "train_steps": 0}
    saving = {"save_checkpoint_steps": 1, "keep_checkpoint": 2, "report_every": 1}
    pairs, valid = [("犬", "狗")] * 330, [("犬", "猫猫")]
    last = train(tmp_path, pairs, valid, **CHARACTERS, **schedule, **saving)
    log = capsys.readouterr().err
    assert last.name == "model_step_88.pt"  # four validations, every 2 epochs of 11 steps
    assert re.findall(r"lr: ([\d.]+)", log)[::22] == ["0.01000", "0.01000", "0.00500", "0.00250"]
    kept = {path.name for path in tmp_path.glob("*.pt")}
    assert kept == {"model_best.pt", "model_step_87.pt", "model_step_88.pt"}
    assert Checkpoint.load(tmp_path / "model_best.pt").optimizer["training_step"] == 23


@pytest.mark.parametrize("optim", ["adam", "adadelta", "sgd"])
def test_a_resumed_run_equals_an_uninterrupted_one(tmp_path, optim):
    options = PHONETIC | {"optim": optim, "dropout": 0.3, "valid_steps": 4}
    options |= {"decay_method": "plateau", "valid": [("犬", "猫猫猫")]}  # which stalls
    whole = train(tmp_path / "a", **options, train_steps=20)
    half = train(tmp_path / "b", **options, train_steps=10)
    resumed = train(tmp_path / "b", **options, train_steps=20, train_from=str(half))
    assert_close(Checkpoint.load(resumed).weights, Checkpoint.load(whole).weights, atol=0, rtol=0)


def test_an_earlier_run_is_never_written_over(tmp_path):
    last = train(tmp_path, **CHARACTERS, save_checkpoint_steps=2)
    before = last.read_bytes()
    for again in ({}, {"train_from": str(tmp_path / "model_step_2.pt")}):
        with pytest.raises(SystemExit, match=r"already has checkpoints.*model_step_4\.pt"):
            train(tmp_path, **CHARACTERS, **again)
    with pytest.raises(SystemExit, match=r"train_steps is 4, but .* is at step 4"):
        train(tmp_path, **CHARACTERS, train_from=str(last))
    assert last.read_bytes() == before


def test_sigterm_saves_the_step_in_hand(tmp_path):
    config = write_config(tmp_path, **CHARACTERS, train_steps=0, report_every=1)
    command = [sys.executable, "-m", "onmt_ext", "train", "-config", config]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if "Step  3" in line)
        process.send_signal(signal.SIGTERM)
        steps = re.findall(r"Step +(\d+)", "Step 3\n" + process.stderr.read())
    assert process.returncode != 0
    assert Checkpoint.load(tmp_path / f"model_step_{steps[-1]}.pt").progress is not None


def test_vocabulary_files_are_in_opennmts_format_and_are_used(tmp_path):
    paths = {"src_vocab": str(tmp_path / "v.src"), "tgt_vocab": str(tmp_path / "v.tgt")}
    pairs = [("海 海", "海\u3000海")] * 3000 + [("犬", "狗")] * 2001 + [("猫", "猫")]
    config = write_config(tmp_path, pairs, **RADICALS, **paths)
    build_vocab.main(["-config", config])
    assert lines_of(paths["src_vocab"]) == ["海\t6000", "▁\t3000", "犬\t2001", "猫\t1"]
    assert lines_of(paths["tgt_vocab"]) == ["海\t6000", "％3000\t3000", "狗\t2001", "猫\t1"]
    assert lines_of(paths["src_vocab"] + "_feat0") == ["水\t6000", "竹\t3000", "犬\t2002"]
    with pytest.raises(SystemExit, match="-overwrite"):
        build_vocab.main(["-config", config])

    write_lines(tmp_path / "v.tgt", ["银\t9", "\u3000\t5", "海\t1"])
    options = PHONETIC | RADICALS | paths | {"tgt_words_min_frequency": 2}
    model = train(tmp_path, pairs, **options)
    vocabs = Checkpoint.load(model).vocabs
    assert vocabs.target.ids_to_tokens[:6] == ["<unk>", "<blank>", "<s>", "</s>", "银", "\u3000"]
    assert len(vocabs.target) == 8 and "海" not in vocabs.target
    assert len(vocabs.features[0]) == 224  # the specials and all 214, filled out to 8
    assert sigma_of(model)["银"] == "yin2"  # from the dictionary, as the corpus lacks it


@pytest.mark.parametrize(
    ("lines", "message"),
    [(["犬\t5", "猫\tn/a"], "line 2: expected a token"), (["犬,5"], "none of the corpus's tokens")],
)
def test_a_vocabulary_in_another_format_is_refused(tmp_path, lines, message):
    with pytest.raises(SystemExit, match=message):
        train(tmp_path, **CHARACTERS, src_vocab=write_lines(tmp_path / "vocab", lines))


def test_skipped_pairs_are_counted_by_reason(tmp_path, capsys):
    pairs = [("犬", "狗"), ("", "猫"), ("猫", "\u3000"), ("犬犬犬犬", "狗")]
    options = CHARACTERS | {"transforms": ["segment", "filtertoolong"], "src_seq_length": 3}
    train(tmp_path, pairs, **options)
    assert "1 pairs; skipped 1 too long; skipped 2 with an empty side" in capsys.readouterr().err


def test_gaussian_glorot_initialisation(tmp_path):
    options = {"param_init_glorot_normal": True, "hidden_size": 200, "learning_rate": 0}
    weights = Checkpoint.load(train(tmp_path, **PHONETIC, **options, train_steps=1)).weights
    weight, deviation = weights["phonetic.decoder.cell.weight_hh"], math.sqrt(2 / (600 + 200))
    assert weight.std().item() == pytest.approx(deviation, rel=0.02)
    assert (abs(weight) > 2 * deviation).mean().item() == pytest.approx(0.0455, rel=0.1)
    assert not weights["generator.bias"].any()


def test_the_log_is_never_appended_to_the_corpus(tmp_path):
    with pytest.raises(SystemExit, match="also an input"):
        train(tmp_path, **CHARACTERS, log_file=str(tmp_path / "train.src"))
    assert len(lines_of(tmp_path / "train.src")) == 200
