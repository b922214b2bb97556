import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import onmt_ext
from onmt_ext import Translator, UsageError
from onmt_ext.checkpoint import Checkpoint
from tests.search.test_search import EOS, forced_scorer
from tests.support import ROOT, toy_pairs, translate

SOURCES = [source for source, _ in toy_pairs(20, seed=5)]


@pytest.fixture(scope="module")
def translator(phonetic_model):
    return Translator.load(phonetic_model)


@pytest.mark.parametrize("alpha", [0, 0.5, 2])
def test_it_gives_what_the_command_gives(translator, phonetic_model, alpha):
    lines = [*SOURCES, "", "\ufeff犬\r", "犬猫鳥。" * 30]
    flags = ("-n_best", 3, "-with_score", "--phonetic_alpha", alpha)
    expected = [line.split("\t") for line in translate(phonetic_model, lines, *flags)]
    results = translator.translate(lines, phonetic_alpha=alpha, n_best=3)
    found = [entry for best in results for entry in (best, *best.alternatives)]
    assert [entry.text for entry in found] == [text for text, _ in expected]
    assert [entry.score for entry in found] == pytest.approx([float(s) for _, s in expected])


def test_the_two_scores_are_each_decoders_own(phonetic_model):
    checkpoint = Checkpoint.load(phonetic_model)
    translator = Translator.load(phonetic_model, end_penalty=1.5, phonetic_alpha=0.7)
    for source, best in zip(SOURCES, translator.translate(SOURCES, n_best=3), strict=True):
        for entry in (best, *best.alternatives):
            ids = [*checkpoint.vocabs.target(list(entry.tokens)), EOS]
            words, both = (forced_scorer(checkpoint, source, alpha)(ids) for alpha in (0, 1))
            assert entry.word_score == pytest.approx(words, abs=1e-3)
            assert entry.phonetic_score == pytest.approx(both - words, abs=1e-3)
    assert translator.translate(["犬"], phonetic_alpha=0)[0].phonetic_score is None


def test_tokens_pinyin_and_attention(translator, radical_model):
    for model in (translator, Translator.load(radical_model)):
        (plain,), (full,) = (
            model.translate(["犬女海"], attention=asked) for asked in (False, True)
        )
        assert (plain.tokens, plain.pinyin) == (("狗", "她", "海"), ("gou3", "ta1", "hai3"))
        assert plain.attention is None and full.attention.shape == (4, 3)
        assert (full.phonetic_attention is not None) == (model is translator)
    (full,) = translator.translate(["犬女海"], attention=True)
    assert not full.attention.allclose(full.phonetic_attention)


def test_a_text_keeps_its_lines_and_its_prefix(translator):
    results = translator.translate(["犬\r\n\n猫海", "鳥\n", "犬犬"], prefixes=["", "", "猫"])
    assert [result.text for result in results[:2]] == ["狗\n\n猫海", "鸟"]
    assert results[2].text.startswith("猫") and translator.translate([]) == []


def test_threads_with_their_own_options_do_not_mix(translator):
    jobs = [(SOURCES[i:], {"phonetic_alpha": i % 3, "n_best": 1 + i % 2}) for i in range(16)]
    expected = [translator.translate(lines, **options) for lines, options in jobs]
    together = threading.Barrier(8)

    def work(job):
        together.wait()
        return translator.translate(job[0], **job[1])

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, jobs)) == expected


def test_each_call_samples_afresh_unless_it_has_a_seed(radical_model):
    for seed, distinct in ((-1, 2), (1, 1)):
        options = {"random_sampling_topk": -1, "random_sampling_temp": 9, "beam_size": 1}
        model = Translator.load(radical_model, seed=seed, **options)
        assert len({tuple(r.text for r in model.translate(SOURCES)) for _ in range(2)}) == distinct


@pytest.mark.parametrize(
    ("options", "texts", "message"),
    [
        ({"beam": 2}, [], "the nearest is"),
        ({"precision": "int4"}, [], "one of fp32"),
        ({"phonetic_alpha": 1}, [], "needs a model trained with phonetic_decoder"),
        ({}, "犬", "a list of texts"),
        ({}, ["犬", None], "line 2: expected a string"),
        ({}, ["\ud800"], "surrogate"),
        ({}, ["犬" * 1_000_001], "limit of 1,000,000"),
    ],
    ids=lambda value: str(value)[:12].encode("ascii", "replace").decode(),
)
def test_a_mistake_is_named(radical_model, options, texts, message):
    with pytest.raises(UsageError, match=message):
        Translator.load(radical_model, **options).translate(texts)


def test_loading_draws_no_random_numbers_and_imports_no_compiler(radical_model):
    code = (
        "import sys, torch; from onmt_ext import Translator\n"
        "modules, state = {*sys.modules}, torch.get_rng_state()\n"
        "print(Translator.load(sys.argv[1]).translate(['犬'])[0].text == '狗')\n"
        "print(state.equal(torch.get_rng_state()))\n"
        "print({'sympy', 'torch._dynamo'} & {*sys.modules} - modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", code, radical_model], text=True)
    assert printed == "True\nTrue\nset()\n"


def test_look_ups_need_no_torch():
    assert onmt_ext.radicals("溝幅あ") == ["水", "巾", "宀"]
    assert onmt_ext.pinyin("去银行 行走") == ["qu4", "yin2", "hang2", "<space>", "xing2", "zou3"]
    code = "import sys, onmt_ext as o; o.radicals('a'); o.pinyin('a'); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "pypinyin" in modules and not {"torch", "onmt"} & {*modules}


def test_the_example_scorer_runs_with_no_chatter(radical_model):
    command = [sys.executable, ROOT / "recipes/own_scorer.py", radical_model, "猫猫犬"]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
    output = result.stdout.strip()
    assert output.count("猫") == 1 and len(set(output)) == len(output)
    assert result.stderr == ""
