"""Every recipe trains, resumes and translates on the stand-in."""

import pytest
from torch.testing import assert_close

from onmt_ext import Translator, train
from onmt_ext.checkpoint import Checkpoint
from onmt_ext.config.files import read_options
from tests.gpu.installed import stand_in
from tests.support import NEEDS_JA, ROOT, write_corpus

SOURCES = {"ja": ["犬が走る。", "猫だ"], "en": ["Dogs run.", "Cats"]}
TARGETS = ["狗在跑。", "猫"]
RECIPES = [
    pytest.param(path, id=path.stem, marks=[NEEDS_JA] * (segmenter == "ja"))
    for path in sorted(ROOT.glob("recipes/*.yaml"))
    for segmenter in [read_options(path)["src_segmenter"]]
]


def tiny(path, folder):
    """Only sizes and counts change. The optimiser, the dropout and the rest are the recipe's."""
    recipe = read_options(path)
    corpus = write_corpus(folder, "text", zip(SOURCES[path.name[:2]], TARGETS, strict=True))
    sizes = {name: 16 for name in recipe if name.endswith(("_size", "_ff")) and recipe[name]}
    sizes |= {name: 1 for name in recipe if name.endswith("layers")}
    return recipe | sizes | {
        **{"data": {"train": corpus, "valid": corpus}, "save_model": str(folder / "model")},
        **{"src_words_min_frequency": 1, "tgt_words_min_frequency": 1, "valid_batch_size": 16},
        **{"train_epochs": 0, "valid_epochs": 9, "train_steps": 2, "save_checkpoint_steps": 1},
        "gpu_ranks": [0],
    }  # fmt: skip


def check_recipe(path, folder, kind):
    options, sources = tiny(path, folder), SOURCES[path.name[:2]]
    first, last = (folder / f"model_step_{step}.pt" for step in (1, 2))
    search = {"beam_size": 2, "max_length": 3, "replace_unk": True}
    with stand_in(kind) as card:
        train(options)
        train(options | {"train_from": str(first), "save_model": str(folder / "resumed")})
        assert card.launches["topk"] == 0 < card.launches["mm"]
        found = Translator.load(last, gpu=0, **search).translate(sources)
        assert card.launches["topk"] > 0

    before, after = Checkpoint.load(first).weights, Checkpoint.load(last).weights
    assert (before["generator.weight"] != after["generator.weight"]).any()
    assert_close(Checkpoint.load(folder / "resumed_step_2.pt").weights, after, rtol=0, atol=0)
    expected = Translator.load(last, **search).translate(sources)
    assert [best.text for best in found] == [best.text for best in expected]
    assert [best.score for best in found] == pytest.approx([e.score for e in expected], abs=1e-4)


@pytest.mark.parametrize("path", RECIPES)
def test_a_recipe_trains_resumes_and_translates_on_cuda(path, tmp_path):
    check_recipe(path, tmp_path, "cuda")


@pytest.mark.parametrize("name", ["ja-zh-radical", "en-zh-phonetic", "ja-zh-best"])
def test_each_kind_of_recipe_does_so_on_mps(name, tmp_path):
    check_recipe(ROOT / f"recipes/{name}.yaml", tmp_path, "mps")
