import random

import numpy as np
import pytest
import torch

from onmt_ext.checkpoint import Checkpoint
from onmt_ext.search import Translator, TranslatorConfig
from onmt_ext.text.cognates import chinese_form
from onmt_ext.text.segment import SEGMENTERS
from onmt_ext.training.loss import branch_losses
from onmt_ext.training.tensors import make_batch
from tests.support import (
    CHARACTERS,
    POINTER,
    TINY_TRANSFORMER,
    TRANSFORMER,
    random_model,
    train,
    translate,
)

PAIRS = [("鳥の鳥魚", "鸟鸟鱼的"), ("のの", "的"), ("魚鳥犬鳥鳥", "鱼鸟狗"), ("海", "海")]


@pytest.mark.parametrize(
    ("text", "form"),
    [
        *zip("議図広発値鉱研究a7?、", "议图广发值矿研究a7？，", strict=True),
        *[("経済", "经济"), ("1,000", "1,000"), ("の", None), ("食べる", None)],
    ],
)
def test_chinese_forms(text, form):
    assert chinese_form(text) == form


def test_han_keeps_latin_words_whole():
    tokens = SEGMENTERS["han"].split("用New York的12个")
    assert tokens == ["用", "New", "▁", "York", "的", "1", "2", "个"]


@torch.no_grad()
def brute_force(checkpoint, source, target):
    """log p(target), with a softmax over the vocabulary and every position that can be copied."""
    model, vocab = checkpoint.build_model().eval(), checkpoint.vocabs.target
    ids = torch.tensor([[[checkpoint.vocabs.source[c], radical] for c, radical in source]])
    encoded = model.encoder(ids, torch.tensor([len(source)]))
    gold = vocab([*target, "</s>"])
    history = [vocab["<s>"], *gold[:-1]]
    outputs = model.decoder(torch.tensor([history]), encoded)[0]
    keys = model.pointer.key(encoded.states[0]) / outputs.size(1) ** 0.5
    forms = {"鳥": "鸟", "魚": "鱼", "海": "海"}
    copies = [vocab[forms[c]] if c in forms else None for c, _ in source]
    total = 0.0
    for output, previous, right in zip(outputs, history, gold, strict=True):
        masses = model.generator(output).exp()
        for position, copy in enumerate(copies):
            if copy is not None:
                is_next = position > 0 and copies[position - 1] == previous
                masses[copy] += (output @ (keys[position] + is_next * model.pointer.carry_on)).exp()
        total += (masses[right] / masses.sum()).log().item()
    return total


@pytest.mark.parametrize("options", [{"pointer": True}, TINY_TRANSFORMER | POINTER])
def test_training_and_search_equal_one_softmax_by_brute_force(tmp_path, options):
    checkpoint, corpus = random_model(tmp_path, PAIRS, **options)
    batch = make_batch(corpus, np.arange(len(PAIRS)), checkpoint.vocabs, torch.device("cpu"))
    expected = [
        brute_force(checkpoint, list(zip(source, ids[:, 1].tolist(), strict=False)), target)
        for (source, target), ids in zip(PAIRS, batch.source, strict=True)
    ]
    (losses,) = branch_losses(checkpoint.build_model().eval(), batch)
    assert losses.nll.item() == pytest.approx(-sum(expected), abs=1e-3)
    translator = Translator(checkpoint, TranslatorConfig(attn_debug=True))
    scored = translator.score(PAIRS)
    assert [s.score for s in scored] == pytest.approx(expected, abs=1e-3)
    for (best,) in translator.translate(source for source, _ in PAIRS):
        assert best.attention.sum(1).tolist() == pytest.approx([1] * len(best.attention), abs=1e-4)


def test_what_was_never_seen_is_copied_in_its_chinese_form(tmp_path):
    rng, pairs = random.Random(0), []
    for _ in range(1500):
        name = "".join(rng.choices("abcdefgh", k=6))
        pairs.append(rng.choice([(f"{name}の犬", f"{name}的狗"), (f"猫と{name}", f"猫和{name}")]))
    options = CHARACTERS | TRANSFORMER | POINTER | {"src_segmenter": "han", "tgt_segmenter": "han"}
    options |= {"src_words_min_frequency": 2, "tgt_words_min_frequency": 2, "train_steps": 150}
    model = train(tmp_path, pairs, **options)
    assert "议" not in Checkpoint.load(model).vocabs.target
    lines = ["Tomの犬", "猫とZoe", "議の犬"]
    assert translate(model, lines) == ["Tom的狗", "猫和Zoe", "议的狗"]
    assert translate(model, lines, "-precision", "int8", "-model", model, model)[2] == "议的狗"
