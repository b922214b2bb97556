"""Each system trains on the text and with the options that its row claims."""

from pathlib import Path

import pytest

from onmt_ext.checkpoint import Checkpoint
from onmt_ext.config.files import read_yaml
from onmt_ext.experiments.features import count_features, with_fewer_features
from onmt_ext.experiments.reduction import Reduction
from tests.experiments.toy import SIZES, folder_of, table, write_split, write_yaml
from tests.support import lines_of, snapshot, toy_pairs, write_lines


def model_of(system):
    return Checkpoint.load(folder_of(system) / "model_best.pt")


def test_recipes_that_share_a_name_are_two_models(toy):
    write_yaml("other/recipe.yaml", toy.recipe | {"hidden_size": 8})
    toy.add("narrow", recipe="other/recipe.yaml")
    assert [model_of(system).model_config.dec_hid_size for system in toy.run()] == [16, 8]


def test_a_model_that_meets_itself_is_pointed_out(toy):
    toy.add("less dropout", options={"dropout": 0.05})
    _, other = toy.run("-set", "dropout=0.2")
    assert other["differences"]["test"]["chrf"]["p_lines"] == 1
    assert "- The flag -set overrules the dropout of “less dropout”.\n" in table()
    assert "“plain” and “less dropout” have the same model and the same search" in table()


@pytest.mark.parametrize(("segmenter", "gap"), [("space", " "), ("char", "")])
def test_a_baseline_gets_the_text_without_its_features(toy, segmenter, gap):
    """No source has over five words, so the limit drops none unless features are read as text."""
    for seed, (name, count) in enumerate(SIZES.items()):
        pairs = toy_pairs(count, seed)
        write_split(name, [(" ".join(f"{c}￨13￨x" for c in s), t) for s, t in pairs])
        write_split(name, [(gap.join(s), t) for s, t in pairs], folder="bare")
    toy.recipe |= {"transforms": ["segment", "filtertoolong"], "src_seq_length": 5}
    toy.recipe |= {"src_segmenter": segmenter}
    (bare,) = toy.run(corpus="bare", output="other")
    assert toy.run()[0]["scores"] == bare["scores"]
    toy.add("one", options={"n_src_feats": 1})
    toy.add("both", options={"n_src_feats": 2})
    systems = toy.run()
    assert [system["pairs"] for system in systems] == [[48]] * 3
    assert (systems[0]["scores"], systems[0]["curves"]) == (bare["scores"], bare["curves"])
    assert len({tuple(model_of(system).vocabs.source.ids_to_tokens) for system in systems}) == 1
    assert "13" in model_of(systems[1]).vocabs.features[0]
    source = read_yaml(folder_of(systems[0]) / "config.yaml")["data"]["train"]["path_src"]
    assert lines_of(source) == lines_of("bare/train.ja")


@pytest.mark.parametrize(
    ("kept", "segmenter", "expected"),
    [
        (0, "space", "犬 が New York"),
        (0, "char", "犬がNewYork"),
        (0, "han", "犬がNew York"),
        (1, "char", "犬￨a が New￨c York￨d"),
    ],
)
def test_features_are_taken_off(kept, segmenter, expected):
    assert with_fewer_features("犬￨a￨1 が  New￨c￨3 York￨d￨4", kept, segmenter) == expected


def test_a_stray_bar_is_text_unless_a_system_reads_features(tmp_path):
    file = write_lines(tmp_path / "text", ["a b", "c￨d"]), None
    assert [count_features(file, expected) for expected in (False, True)] == [0, 1]


def test_a_system_may_have_its_own_corpora(toy):
    extra, dev = write_split("extra", toy_pairs(20, 9)), write_split("own", toy_pairs(5, 8))
    toy.add("other", options={"data": {"corpus_1": extra}})
    toy.add(
        "more",
        options={"data": {"train": None, "extra": extra | {"path_src": "toy/extra.{source}"}}},
    )
    toy.add("own dev", options={"data": {"valid": dev}, "train_steps": 4})
    assert [(s["pairs"], s["steps"]) for s in toy.run()] == [
        *(([48], [5]), ([20], [5]), ([68], [5]), ([48], [4]))
    ]
    assert "| more | 68 | 5 |" in table()
    assert table().count("is trained on other text") == 2
    assert table().count("The perplexity of") == table().count("The perplexity of “own dev”") == 1


def test_a_corpus_that_holds_test_sentences_is_pointed_out(toy):
    write_split("test", [("犬", "狗"), ("猫", "猫"), ("海", "海")])
    extra = write_split("extra", [("犬", "狗"), ("海", "海"), ("鳥", "鸟")])
    toy.systems[0]["options"] = {"data": {"extra": extra}}
    toy.run()
    assert "- The corpora of “plain” hold 2 of the 3 lines of test.\n" in table()


def test_a_recipe_keeps_its_corpora_s_transforms_and_its_further_corpora(toy):
    absent = {"path_src": "absent.src", "path_tgt": "absent.tgt"}
    usual = {"transforms": toy.recipe.pop("transforms")}
    extra = write_split("extra", toy_pairs(20, 9))
    toy.recipe["data"] = {"a": absent | usual, "b": extra | usual, "valid": absent | usual}
    (system,) = toy.run()
    assert system["pairs"] == [68] and model_of(system).preprocessing.transforms == (
        "nfkc",
        "segment",
    )


def test_an_option_for_one_side_overrules_a_recipes_shorthand(toy):
    toy.systems[0]["options"] = {"enc_layers": 2, "keep_checkpoint": 2}
    (system,) = toy.run("-set", "tgt_word_vec_size=6")
    config = model_of(system).model_config
    assert (config.enc_layers, config.src_word_vec_size, config.tgt_word_vec_size) == (2, 16, 6)
    assert len([*folder_of(system).glob("model_step_*")]) == 2


def test_a_reduction_shrinks_every_system_alike():
    recipe, own = {"hidden_size": 64, "feat_vec_size": [8, -1]}, {"dec_hid_size": 128}
    assert Reduction(0.5, dropout=0.5).applied_to(recipe, own) == {
        **{"enc_hid_size": 32, "dec_hid_size": 64, "feat_vec_size": [4, -1]},
        # Half of each default.
        **{"src_word_vec_size": 250, "tgt_word_vec_size": 250, "transformer_ff": 1024},
        "dropout": 0.15,
    }
    assert Reduction(dropout=0.5).applied_to({"dropout": [0.5, 0.2]}, {})["dropout"] == [0.25, 0.1]


def test_a_chinese_source_is_translated_into_the_other_language(toy):
    toy.plan |= {"sources": ["zh"], "metrics": ["zh_bleu"]}
    (system,) = toy.run()
    vocabs = model_of(system).vocabs
    assert "狗" in vocabs.source and "犬" in vocabs.target and "狗" not in vocabs.target
    assert "tok:char" in system["scores"]["test"]["zh_bleu"]["signature"]
    assert "from zh to ja" in table() and any(folder_of(system).glob("test*.ja"))
    write_lines(Path("toy/train.en"), ["dog"] * 48)
    with pytest.raises(SystemExit, match="en, ja; choose with -tgt_lang"):
        toy.run()
    assert toy.run("-tgt_lang", "ja") == [system]


def test_a_traditional_target_is_found_and_cut_as_one(toy):
    for file in Path("toy").glob("*.zh"):
        file.rename(file.with_suffix(".zh-TW"))
    toy.plan["metrics"] = "word_bleu"
    assert "-t2s" in toy.run()[0]["scores"]["test"]["word_bleu"]["signature"]


@pytest.mark.parametrize(
    ("flags", "entries", "message"),
    [
        ("-src_lang ko", {}, r"no train\.ko"),
        ("-src_lang ja -tgt_lang ja", {}, "both the source and the target"),
        ("-set dropuot=0", {}, "dropout"),
        ("-set seed=4", {}, "-seeds"),
        ("-seeds 1 1", {}, "differ"),
        ("", {"options": {"save_model": "m"}}, "last: an experiment sets save_model"),
        ("", {"options": {"data": {"a": {"path_src": "toy/dev.ja"}}}}, "last: corpus a needs"),
        ("", {"options": {"n_src_feats": 1}}, r"test\.ja, line 1"),
        ("", {"options": ["dropout"]}, "must be a mapping"),
        ("", {"search": {"beam_size": 0}}, "last: beam_size"),
        ("", {"search": {"phonetic_alpha": 1}}, "needs a model trained with"),
        ("", {"search": {"replace_unk": True, "phrase_table": "absent"}}, "absent"),
        ("", {"recipe": "absent.yaml"}, "absent"),
        ("", {"against": "last"}, "against itself"),
        ("-set transforms=[segment,filtertoolong] tgt_seq_length=1", {}, "no usable pairs"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(toy, flags, entries, message):
    toy.add("last", **entries)
    toy.save()
    before = snapshot(Path())
    with pytest.raises(SystemExit, match=message):
        toy.run(*flags.split())
    assert snapshot(Path()) == before
