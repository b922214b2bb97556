"""The commands, as users call them."""

import json
import math

import pytest

from onmt_ext.checkpoint import Checkpoint
from onmt_ext.cli import evaluate
from onmt_ext.cli import train as train_command
from tests.support import (
    CHARACTERS,
    RADICALS,
    RNNSEARCH,
    TRANSFORMER,
    run_module,
    train,
    translate,
    write_config,
    write_lines,
)


def test_translate_is_a_quiet_filter_in_any_locale(phonetic_model):
    arguments = ["--model", phonetic_model, "-src", "-", "-output", "-", "--phonetic_alpha", 0.5]
    text = "\ufeff犬\r\n\r\n\u3000\n猫鳥\n犬"
    result = run_module("translate", *arguments, stdin=text.encode(), LC_ALL="C", PYTHONUTF8="0")
    assert (result.stdout.decode(), result.stderr) == ("狗\n\n\n猫鸟\n狗\n", b"")


def test_n_best_with_scores_keeps_lines_aligned(radical_model):
    lines = translate(radical_model, ["犬猫", "", "鳥"], "-n_best", 3, "-with_score")
    texts, scores = zip(*(line.split("\t") for line in lines), strict=True)
    assert (texts[0], texts[3:6], texts[6], len(texts)) == ("狗猫", ("", "", ""), "鸟", 9)
    assert 0 > float(scores[0]) > float(scores[1]) > float(scores[2])


def test_a_cut_off_translation_is_reported(radical_model, capsys):
    assert translate(radical_model, ["犬", "犬猫鳥魚"], "-max_length", 2) == ["狗", "狗猫"]
    warnings = capsys.readouterr().err.splitlines()
    assert len(warnings) == 1 and "Line 2: the translation was cut off at 2" in warnings[0]


@pytest.mark.parametrize("options", [{}, RNNSEARCH | {"phonetic_decoder": True}])
def test_unknown_words_are_copied_or_looked_up(tmp_path, options):
    """Training has only <unk> to teach, as the rare words fall outside both vocabularies."""
    words = {"dog": "狗", "cat": "猫", "sea": "海"}
    pairs = [
        (" ".join(s), " ".join(words.get(word, word) for word in s))
        for n, (a, b) in enumerate([(a, b) for a in words for b in words] * 30)
        for s in ([f"x{n}", a, b], [a, f"y{n}", b], [a, b, f"z{n}"], [a, b])
    ]
    rare = {"src_words_min_frequency": 2, "tgt_words_min_frequency": 2}
    text = {"transforms": ["nfkc", "segment"], "src_segmenter": "en"}
    model = train(tmp_path, pairs, **options, **rare, **text, train_steps=300)
    table = write_lines(tmp_path / "table", ["ｓａｒｄｉｎｅ|||沙丁鱼", "", "whale ||| 鲸"])
    lines = ["dog sardine cat", "NATO sea dog"]
    assert translate(model, lines) == ["狗 <unk> 猫", "<unk> 海 狗"]
    flags = ["-replace_unk"]
    assert translate(model, lines, *flags) == ["狗 sardine 猫", "NATO 海 狗"]
    assert translate(model, lines, *flags, "-phrase_table", table) == ["狗 沙丁鱼 猫", "NATO 海 狗"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--phonetic_alpha", 0.5], "phonetic_alpha needs a model trained with phonetic_decoder"),
        (["--phonetic_alpha", 0], "phonetic_alpha needs a model"),
        (["-beam_szie", 3], "unknown option beam_szie; the nearest is beam_size"),
        (["-report_align"], "report_align is not supported"),
        (["-precision", "int4"], "one of fp32, bf16, int8, not int4"),
        (["-n_best", 6], "n_best 6 must be from 1 to beam_size, 5"),
        (["-replace_unk", "-phrase_table", "nowhere"], "nowhere: No such file"),
        (["-gpu", 99], "GPU 99"),
        (["-n_src_feats", 2], "n_src_feats is 2, but the model reads 0"),
    ],
)
def test_translation_mistakes(radical_model, flags, message):
    with pytest.raises(SystemExit, match=message):
        translate(radical_model, ["犬"], *flags)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hiden_size": 8}, "unknown option hiden_size; the nearest is hidden_size"),
        ({"hidden_siz": 8}, "unknown option hidden_siz; the nearest is hidden_size"),
        ({"rnn_size": 8}, "unknown option rnn_size; the nearest is hidden_size"),
        ({"transforms": ["segmnet"]}, "unknown transform segmnet; the nearest is segment"),
        ({"data": {"a": {"path_src": "x", "path_tgt": "y", "wieght": 2}}}, "nearest is weight"),
        ({"data": {"a": {"path_src": "nowhere", "path_tgt": "y"}}}, "nowhere: No such file"),
        ({"data": {"a": {"path_src": "-", "path_tgt": "y"}}}, "is a pipe"),
        ({"gpu_ranks": [99]}, "GPU 99"),
        ({"encoding": "sjis9"}, "unknown encoding sjis9"),
        ({"save_model": f"{__file__}/model"}, "cannot be written"),
        ({"src_embeddings": "nowhere"}, "nowhere: No such file"),
        ({"update_vocab": True}, "update_vocab needs train_from"),
        ({"dropout": [0.1, 0.2]}, "one for each of dropout_steps"),
        ({"early_stopping_criteria": ["meteor"]}, "one of ppl, .*, not meteor"),
        ({"transforms": ["segment", "bpe"]}, "bpe needs src_subword_model"),
        (TRANSFORMER | RADICALS, "must be as wide as hidden_size, 32, and not 76"),
        ({"copy_attn": True}, "copy_attn is not supported"),
        ({"world_size": 2, "gpu_ranks": [0]}, "world_size is 2, but gpu_ranks has 1"),
        ({"gpu_ranks": [0, 1]}, "gpu_ranks must be distinct and below world_size, 1"),
        ({"fast_gpu": True}, "fast_gpu needs gpu_ranks"),
        ({"decoder_type": "cnn"}, "decoder_type: cnn"),
        ({"decoder_type": "rnnsearch"}, "needs rnn_type: GRU"),
        ({"transforms": ["radicals", "segment"]}, "in this order: segment radicals"),
        ({"transforms": ["nfkc"]}, "need segment among the transforms"),
        ({"n_src_feats": 1}, r"train\.src, line 1: .* has 0 inline features, not 1"),
        ({"feat_vec_size": [2, 3]}, "2 widths for 0 source features"),
        ({"early_stopping": 2}, "need a corpus named valid"),
        ({"batch_size": 0}, "batch_size must be 1 or more"),
        ({"optim": "sgd", "learning_rate": 1e38, "max_grad_norm": 0}, "not finite"),
    ],
)
def test_training_mistakes(tmp_path, options, message):
    with pytest.raises(SystemExit, match=message) as refusal:
        train(tmp_path, **CHARACTERS | options)
    assert "\n" not in str(refusal.value)
    assert not list(tmp_path.glob("*.pt"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"data:\n\ttrain: 1", r"bad YAML.*line 2"),
        (b"", "is empty"),
        ("# 犬".encode("cp932"), "not UTF-8"),
    ],
)
def test_a_faulty_configuration_file_gets_one_line(tmp_path, content, message):
    (tmp_path / "bad.yaml").write_bytes(content)
    with pytest.raises(SystemExit, match=f"^error: .*{message}.*$"):
        train_command.main(["-config", str(tmp_path / "bad.yaml")])


@pytest.mark.parametrize("defaults", [{}, {"src_feats_defaults": "0"}])
def test_an_ascii_bar_is_named(tmp_path, defaults):
    with pytest.raises(SystemExit, match=r"line 2: '海\|85' has the ASCII bar"):
        train(tmp_path, [("犬￨94 a|b￨1", "狗"), ("海|85", "海")], n_src_feats=1, **defaults)


def test_a_saved_configuration_trains(tmp_path):
    saved = str(tmp_path / "saved.yaml")
    with pytest.raises(SystemExit):
        train_command.main(["-config", write_config(tmp_path, **CHARACTERS), "-save_config", saved])
    train_command.main(["-config", saved])
    assert Checkpoint.load(tmp_path / "model_step_4.pt").preprocessing.src_segmenter == "char"


def test_unequal_files_are_refused_with_both_counts(tmp_path):
    config = write_config(tmp_path)
    write_lines(tmp_path / "train.tgt", ["狗"] * 199)
    with pytest.raises(SystemExit, match=r"train\.src has 200, .*train\.tgt has 199"):
        train_command.main(["-config", config])


@pytest.mark.parametrize(
    ("flags", "text", "expected"),
    [
        (["--radicals"], "溝幅 a\n\n￨\n", "溝￨水 幅￨巾 ▁￨竹 a￨艸\n\n％FFE8￨竹\n"),
        (["--pinyin"], "我去银行。\n", "我￨wo3 去￨qu4 银行￨yin2hang2 。￨。\n"),
        (["-pinyin", "-segmenter", "space"], "银 行走\n", "银￨yin2 行走￨xing2zou3\n"),
        (["--radicals", "--pinyin"], "银行\n", "银￨金￨yin2 行￨行￨hang2\n"),
    ],
)
def test_annotate(flags, text, expected):
    result = run_module("annotate", *flags, stdin=text.encode())
    assert (result.stdout.decode(), result.stderr) == (expected, b"")


def scores(folder, capsys, hypothesis, *references):
    paths = [
        write_lines(folder / str(n), [text]) for n, text in enumerate((hypothesis, *references))
    ]
    evaluate.main(["-hyp", paths[0], "-ref", *paths[1:], "-json"])
    return json.loads(capsys.readouterr().out)


def test_evaluate_by_hand(tmp_path, capsys):
    """我们 明天 去 北京 的 银行 against 我们 明天 去 北京 的 学校: 6 words, 10 characters."""
    result = scores(tmp_path, capsys, "我们明天去北京的银行", "我们明天去北京的学校")
    characters = [8 / 10, 7 / 9, 6 / 8, 5 / 7, 4 / 6, 3 / 5]
    assert {name: entry["score"] for name, entry in result.items()} == pytest.approx(
        {
            "word_bleu": 100 * (5 / 6 * 4 / 5 * 3 / 4 * 2 / 3) ** 0.25,
            "char_bleu": 100 * math.prod(characters[:4]) ** 0.25,
            "zh_bleu": 100 * math.prod(characters[:4]) ** 0.25,
            "chrf": 100 * sum(characters) / 6,
        }
    )
    assert "case:lc|eff:no|tok:jieba-0.42.1" in result["word_bleu"]["signature"]
    assert "tok:zh" in result["zh_bleu"]["signature"]


def test_the_papers_bleu_ignores_case_and_takes_several_references(tmp_path, capsys):
    result = scores(tmp_path, capsys, "我们明天用GPU训练", "今天下雨", "我们明天用gpu训练")
    assert result["word_bleu"]["score"] == result["char_bleu"]["score"] == pytest.approx(100)
    assert result["zh_bleu"]["score"] < 60 and "nrefs:2" in result["chrf"]["signature"]
