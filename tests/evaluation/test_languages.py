"""Each target language is cut by a tokenizer that knows it."""

import json
import marshal
import math
import sys

import pytest
from sacrebleu.metrics import BLEU

from onmt_ext.cli import evaluate as evaluate_command
from onmt_ext.errors import UsageError
from onmt_ext.evaluation.languages import Language, language_of
from onmt_ext.evaluation.metrics import evaluate
from onmt_ext.text import segment
from tests.support import NEEDS_JA, run_module, write_lines

SIMPLIFIED, TRADITIONAL, JAPANESE, SPACED = Language


def bleu_with_a_wrong_last(length):
    return 100 * math.prod((length - n) / (length - n + 1) for n in (1, 2, 3, 4)) ** 0.25


@pytest.mark.parametrize(
    ("text", "tag", "language"),
    [
        ("我们在学开车。", None, SIMPLIFIED),
        ("我們在學開車。", None, TRADITIONAL),
        ("我們在學開車。", "zh", TRADITIONAL),
        ("他出生在乾安县，后来去了台湾。", None, SIMPLIFIED),
        ("运行 pip install --upgrade onmt-ext 即可。", None, SIMPLIFIED),
        ("这家叫做「の」的商店在我们学校的东边，每天都有很多人。", None, SIMPLIFIED),
        ("東京都知事選挙の結果を発表した。", None, JAPANESE),
        ("ファイル", None, JAPANESE),
        ("The dog runs.", None, SPACED),
        ("12345", None, SIMPLIFIED),
        ("東京", "ja_JP", JAPANESE),
        *(("你好", tag, TRADITIONAL) for tag in ("zh-TW", "zh_Hant", "zh-HK", "zh_TW.UTF-8")),
        *(("我們", tag, SIMPLIFIED) for tag in ("zh-CN", "zh-Hans-HK")),
        ("Der Hund läuft.", "de", SPACED),
    ],
)
def test_the_language_is_the_tags_or_the_texts(text, tag, language):
    assert language_of([[text]], tag) == language


def test_a_tag_that_the_text_contradicts_is_refused():
    with pytest.raises(UsageError, match="in Japanese, not jp"):
        evaluate(["犬が走る"], [["犬が走る"]], language="jp")


@NEEDS_JA
def test_japanese_words_by_hand():
    """私 は 明日 学校 へ 行き ます has seven words."""
    scores = evaluate(["私は明日学校へ行きたい"], [["私は明日学校へ行きます"]])
    assert scores["word_bleu"].score == pytest.approx(bleu_with_a_wrong_last(7))
    assert "tok:ja-mecab-unidic-lite-" in scores["word_bleu"].signature


def test_a_run_of_kana_is_not_one_token():
    score = evaluate(["ありがとうございまし"], [["ありがとうございます"]], ["zh_bleu"])["zh_bleu"]
    assert score.score == pytest.approx(bleu_with_a_wrong_last(10))
    assert "case:mixed|eff:no|tok:char" in score.signature


def test_traditional_words_by_hand():
    """我們 明天 去 圖書館 學習 電腦 has six words, as its Simplified form has."""
    reference = "我們明天去圖書館學習電腦"
    score = evaluate(["我們明天去圖書館學習數學"], [[reference]])["word_bleu"]
    assert score.score == pytest.approx(bleu_with_a_wrong_last(6))
    assert "tok:jieba-0.42.1-t2s" in score.signature
    assert evaluate(["我们明天去图书馆学习电脑"], [[reference]])["word_bleu"].score < 20


def test_a_spaced_language_has_sacrebleus_usual_score():
    output, references = ["The dog's bowl is here, now."], [["the dog's bowl is here, again."]]
    scores = evaluate(output, references)
    assert scores["zh_bleu"].score == BLEU().corpus_score(output, references).score
    assert scores["word_bleu"].score == BLEU(lowercase=True).corpus_score(output, references).score


def test_without_the_extra_japanese_has_its_other_scores(tmp_path, monkeypatch, capsys):
    segment._mecab.cache_clear()
    monkeypatch.setitem(sys.modules, "fugashi", None)
    text = write_lines(tmp_path / "text", ["東京大学"])
    flags = ["-hyp", text, "-ref", text, "-tgt_lang", "ja", "-json"]
    evaluate_command.main(flags)
    output, log = capsys.readouterr()
    assert [*json.loads(output)] == ["char_bleu", "zh_bleu", "chrf"] and "'.[ja]'" in log
    with pytest.raises(SystemExit, match=r"\.\[ja\]"):
        evaluate_command.main([*flags, "-metrics", "word_bleu"])


@pytest.mark.parametrize("is_writable", [True, False])
def test_jiebas_shared_cache_is_neither_read_nor_written(is_writable, tmp_path):
    """我们 明天 去 北京 的 银行 has six words, and this cache would make 我们明天 one."""
    (shared := tmp_path / "temporary").mkdir()
    words = {"我": 0, "我们": 0, "我们明": 0, "我们明天": 9}
    if is_writable:
        (shared / "jieba.cache").write_bytes(marshal.dumps((words, 9)))
    else:
        (shared / "jieba.cache").mkdir()
    output = write_lines(tmp_path / "output", ["我们明天去北京的银行"])
    reference = write_lines(tmp_path / "reference", ["我们明天去北京的学校"])
    result = run_module("evaluate", "-hyp", output, "-ref", reference, "-json", TMPDIR=str(shared))
    score = json.loads(result.stdout)["word_bleu"]["score"]
    assert score == pytest.approx(bleu_with_a_wrong_last(6))
    assert (result.stderr, [path.name for path in shared.iterdir()]) == (b"", ["jieba.cache"])


def test_texts_of_unequal_length_are_refused():
    with pytest.raises(UsageError, match=r"\[1, 2\]"):
        evaluate(["狗"], [["狗", "猫"]])
