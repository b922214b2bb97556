"""Our Tokenizer against pyonmttok, on made-up and real text, with options drawn by chance."""

import io
from collections import Counter
from contextlib import redirect_stderr
from pathlib import Path
from random import Random

import pytest
from sentencepiece import SentencePieceProcessor, SentencePieceTrainer
from subword_nmt.learn_bpe import learn_bpe

from onmt_ext.errors import UsageError
from onmt_ext.text.tokenizer import Tokenizer
from onmt_ext.text.tokenizer.markup import CASE_MARKUP
from onmt_ext.text.tokenizer.options import MODES, Options
from tests.parity.peer import call, real_pairs

PEER = """
import pyonmttok

def attempt(function, argument):
    try:
        return function(argument)
    except (RuntimeError, ValueError):
        return None

def run(options, lines, sequences):
    if tokenizer := attempt(lambda options: pyonmttok.Tokenizer(**options), options):
        tokens = [attempt(tokenizer, line) for line in lines]
        return tokens, [attempt(tokenizer.detokenize, t or []) for t in tokens + sequences]

def main(jobs):
    return [run(*job) for job in jobs]
"""

FILES = {
    "bpe_model_path": "bpe_model",
    "sp_model_path": "sp_model",
    "vocabulary_path": "vocabulary_file",
}
SWITCHES = [name for name, value in vars(Options()).items() if value is False]
PIECES = [
    *("the", "The", "THE", "WiFi", "file", "Error", "ing", "ed", "I", "A", "a", "b", "B", "s"),
    *("1", "23", "５", "½", "Ⅷ", "٣", *"     .,-_'!(%@", "@@", "😀", "€", "...", "000", "--"),
    *(
        "中",
        "文件",
        "の",
        "カ",
        "ー",
        "々",
        "・",
        "한",
        "я",
        "Я",
        "Σ",
        "ς",
        "ب",
        "ـ",
        "क",
        "ʼ",
        "ª",
    ),
    *("é", "É", "ß", "ǅ", "ǆ", "İ", "ı", "Í", "ŉ", "ﬁ", "\u0301", "\u093f", "\u20dd", "\ufe0f"),
    *("\t", "\n", "\r", "\x01", "\x7f", "\x85", "\ufeff", "\xa0", "\u3000", "\u2028", "\u200d"),
    *("｟", "｠", "｟a｠", "｟A b：c｠", "｟｠", *"￭￭▁￨％＃：■", "％0020", "％00e9", "</w>"),
]
TOKENS = [
    *PIECES,
    *CASE_MARKUP * 4,
    *("", "￭a", "b￭", "￭c￭", "▁d", "e▁", "@@f", "g@@", "￭｟a｠", "▁｟a％0020｠", "％", "％004"),
    *("｟mrk_case_modifier_U｠", "｟mrk_case_modifier_L｠", "｟mrk_begin_case_region_C｠"),
    *("iß", "ijs", "οδός", "1st", "'twas", "a-b"),
]


def real_lines(step):
    return [line for name in ("en", "ja") for pair in real_pairs(name)[::step] for line in pair]


def write_models(folder, lines):
    """Subword models of each kind that were learnt from the lines, and vocabularies for them."""
    kinds = {
        "unigram": {},
        "sp_bpe": {"model_type": "bpe"},
        "char": {"model_type": "char"},
        "bytes": {"byte_fallback": True, "user_defined_symbols": ["ing", "\n"]},
        "bare": {"add_dummy_prefix": False, "normalization_rule_name": "identity"},
    }
    paths = {}

    def write(name, text):
        (folder / name).write_bytes(text.encode())
        paths[name] = str(folder / name)

    def write_counts(name, tokens):
        write(name, "".join(f"{token} {count}\n" for token, count in Counter(tokens).items()))

    for name, options in kinds.items():
        SentencePieceTrainer.train(
            sentence_iterator=iter(lines),
            model_prefix=folder / name,
            vocab_size=2500,
            hard_vocab_limit=False,
            character_coverage=0.99,
            num_threads=1,
            minloglevel=2,
            **options,
        )
        paths[name] = str(folder / f"{name}.model")
    pieces = SentencePieceProcessor(paths["unigram"]).encode(lines, out_type=str)
    write_counts("sp_vocab", (piece for line in pieces for piece in line))

    with redirect_stderr(io.StringIO()):
        learn_bpe(io.StringIO("\n".join(lines)), codes := io.StringIO(), 500)
    write("codes", codes.getvalue())
    # The older formats have the end of a word as a symbol of its own.
    merges = codes.getvalue().partition("\n")[2]
    ends = "".join(f"{letter} </w>\n" for letter in "esdtn.")
    write("old_codes", ends + merges)
    write("lua_codes", f"v3;true;true;true;<w>;</w>\n<w> t\n<w>t h\n{ends}{merges}")
    for name, joiner in (("bpe_vocab", "￭"), ("nmt_vocab", "@@")):
        cut = Tokenizer(
            "aggressive", bpe_model=codes.getvalue().encode(), joiner_annotate=True, joiner=joiner
        )
        write_counts(name, (token for line in lines for token in cut.tokenize(line)))
    return paths


def drawn_options(random, models):
    """Mostly such as go together."""
    options = {"mode": random.choice([*MODES, "conservative", "aggressive"])}
    options |= {name: True for name in SWITCHES if random.random() < 0.25}
    if random.random() < 0.9:
        for group in (
            ("joiner_annotate", "spacer_annotate", "with_separators", "joiner_annotate"),
            ("case_markup", "case_feature", "case_markup", None, None),
        ):
            chosen = random.choice(group)
            options |= {name: name == chosen for name in group if name}
        options["case_markup"] &= options["mode"] not in ("space", "none")
        for mark in ("joiner", "spacer"):
            options[f"{mark}_new"] = options[f"{mark}_annotate"] and random.random() < 0.25
    alphabets = [["Han"], ["Latin", "Katakana"], ["Hiragana", "Arabic", "Common"]]
    for name, values in (
        ("joiner", ["@@", "@"]),
        ("lang", ["en", "tr", "de_DE", "nl", "lt"]),
        ("segment_alphabet", alphabets),
    ):
        if random.random() < 0.2:
            options[name] = random.choice(values)
    match random.choice(["bpe", "sp", None, None]):
        case "bpe":
            names, vocabulary = ["codes", "codes", "old_codes", "lua_codes"], "bpe_vocab"
            options["bpe_model_path"] = models[random.choice(names)]
        case "sp":
            names, vocabulary = ["unigram", "sp_bpe", "char", "bytes", "bare"], "sp_vocab"
            options["sp_model_path"] = models[random.choice(names)]
        case None:
            return options
    if random.random() < 0.3:
        options["vocabulary_path"] = models[vocabulary]
        options["vocabulary_threshold"] = random.choice([1, 5, 50, 10**6])
    return options


def drawn_job(random, models, real, count):
    """Options, lines to tokenize, and tokens to put together that no line need give."""

    def draw(pieces):
        few = random.sample(pieces, 8)  # so that the same pieces meet in many ways
        return random.choices(few, k=random.randint(0, 8))

    lines = ["".join(draw(PIECES)) for _ in range(count)] + random.sample(real, count // 4)
    options = drawn_options(random, models)
    if options["mode"] == "space":  # pyonmttok crashes unless each word has as many features
        lines = [line.replace("￨", "") for line in lines] + ["a￨x B.￨y", " a￨x￨y  b￨z￨w "]
    return options, lines, [draw(TOKENS) for _ in range(count // 2)]


def attempt(function, argument):
    try:
        return function(argument)
    except UsageError:
        return None


def tokenizer_of(options):
    return Tokenizer(
        **{FILES.get(k, k): Path(v).read_bytes() if k in FILES else v for k, v in options.items()}
    )


def assert_alike(jobs):
    """Returns how many of the jobs have options that go together."""
    results = call(PEER, jobs)
    for (options, lines, sequences), result in zip(jobs, results, strict=True):
        tokenizer = attempt(tokenizer_of, options)
        assert (tokenizer is None) == (result is None), options
        if tokenizer:
            for line, tokens in zip(lines, result[0], strict=True):
                assert attempt(tokenizer.tokenize, line) == tokens, (options, line)
            for tokens, text in zip(result[0] + sequences, result[1], strict=True):
                assert attempt(tokenizer.detokenize, tokens or []) == text, (options, tokens)
    return sum(map(bool, results))


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return write_models(tmp_path_factory.mktemp("models"), Random(1).sample(real_lines(1), 2000))


@pytest.mark.parametrize("seed", range(4))
def test_any_options_give_the_same_tokens_and_the_same_text(models, seed):
    random, real = Random(seed), real_lines(5)
    jobs = [drawn_job(random, models, real, 60) for _ in range(250)]
    assert 180 < assert_alike(jobs) < 250


@pytest.mark.parametrize(
    "options",
    [
        {"mode": "conservative", "no_substitution": True},  # the segmenter `en`
        {"mode": "conservative", "no_substitution": True, "joiner_annotate": True},
        {"mode": "aggressive", "joiner_annotate": True, "case_markup": True}
        | {"soft_case_regions": True, "segment_alphabet": ["Han"], "segment_numbers": True},
    ],
)
def test_real_text_is_cut_in_the_same_way(options):
    assert assert_alike([(options, real_lines(3), [])])


@pytest.mark.parametrize(
    "options",
    [
        {"mode": "conservative", "no_substitution": True},
        {"mode": "aggressive", "case_markup": True, "segment_alphabet_change": True},
    ],
)
def test_the_characters_of_unicode_are_of_the_same_kinds(options):
    codes = [*range(1, 0x3400), *range(0xA000, 0xAC00), *range(0xF900, 0x10000)]
    codes += range(0x10000, 0x33500, 13)
    assert assert_alike([(options, [f"a{c} {c}1 {c}{c}" for c in map(chr, codes)], [])])
