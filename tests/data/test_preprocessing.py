"""The transforms, through our commands."""

import shutil

import pytest
import sentencepiece
import torch
import yaml
from torch.testing import assert_close

from onmt_ext.checkpoint import Checkpoint
from onmt_ext.data.pipeline import Pipeline
from onmt_ext.data.preprocessing import Preprocessing
from onmt_ext.training.data import TrainingData
from onmt_ext.training.job import Job
from onmt_ext.training.process_group import ProcessGroup
from tests.subword_models import KINDS, PAIRS, SOURCES, TARGETS
from tests.support import (
    CHARACTERS,
    log_of,
    run_module,
    train,
    translate,
    write_corpus,
    write_lines,
)


@pytest.mark.parametrize("kind", KINDS)
def test_a_subword_model_travels_in_the_checkpoint(tmp_path, subwords, kind):
    copy = shutil.copy(subwords[kind]["src_subword_model"], tmp_path / "copy")
    options = subwords[kind] | dict.fromkeys(["src_subword_model", "tgt_subword_model"], str(copy))
    transforms = [kind, "radicals", "filtertoolong"]
    model = train(
        tmp_path, PAIRS, **options, transforms=transforms, phonetic_decoder=True, train_steps=200
    )
    copy.unlink()
    assert translate(model, SOURCES) == TARGETS
    vocabs = Checkpoint.load(model).vocabs
    assert "小狗们" not in vocabs.target and "dogs" not in vocabs.source
    labels = "".join(vocabs.pinyin.ids_to_tokens)
    assert "xiao3" in labels and not set("@￭") & set(labels) and "<space>xiao3" not in labels


@pytest.mark.parametrize("training", [True, False])
def test_a_sentencepiece_model_of_characters_cuts_as_its_library_does(tmp_path, training):
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(SOURCES),
        model_prefix=tmp_path / "sp",
        model_type="char",
        minloglevel=2,
    )
    model = str(tmp_path / "sp.model")
    options = {"src_subword_type": "sentencepiece", "src_subword_model": model}
    config = Preprocessing(["onmt_tokenize"]).overridden(options)
    expected = sentencepiece.SentencePieceProcessor(model).encode("dog cat", out_type=str)
    assert Pipeline(config, training)("dog cat").src == expected == list("▁dog▁cat")


def epochs(folder, options, pairs=PAIRS, seed=1):
    """A function from an epoch's number to its source sentences, as tokens."""
    corpus = {"data": {"a": write_corpus(folder, "a", pairs)}, "save_model": folder / "none"}
    job = Job.of(options | corpus)
    data = TrainingData(job.corpora, None, job.config, seed, ProcessGroup(torch.device("cpu")))

    def sentences(epoch):
        source = data.epoch(epoch).source
        numbers, ids = source.streams[0]
        tokens = [data.vocabs.source.ids_to_tokens[index] for index in ids[numbers]]
        return [tokens[a : a + n] for a, n in zip(source.starts, source.lengths, strict=True)]

    return sentences


SAMPLING = {"src_subword_alpha": 0.3, "src_subword_nbest": -1}
RANDOM = {
    **dict.fromkeys(KINDS, SAMPLING),
    **{name: {} for name in ("switchout", "tokendrop", "tokenmask")},
    "uppercase": {"upper_corpus_ratio": 0.5},
}


@pytest.mark.parametrize("name", RANDOM)
def test_a_random_transform_follows_the_seed_and_the_epoch(tmp_path, subwords, name):
    options = {"transforms": [name]} | RANDOM[name] | subwords.get(name, {})
    run, again, other = (epochs(tmp_path, options, PAIRS * 4, seed) for seed in (1, 1, 2))
    assert run(0) != run(1) == again(1) != other(1)
    assert not any("<unk>" in tokens for tokens in run(0)) or name == "switchout"
    # Translation has no chance in it.
    pipeline = Pipeline(Preprocessing().overridden(options).for_translation())
    assert len({tuple(pipeline("dogs cats").src) for _ in range(30)}) == 1


def test_sampled_subwords_resume_exactly_in_another_process(tmp_path, subwords):
    options = {"transforms": ["sentencepiece"]} | SAMPLING | subwords["sentencepiece"]
    whole = train(tmp_path / "a", PAIRS, **options, train_steps=4)
    half = train(tmp_path / "b", PAIRS, **options, train_steps=2)
    flags = ["-config", tmp_path / "b/config.yaml", "-train_from", half, "-train_steps", 4]
    assert run_module("train", *flags, OMP_NUM_THREADS="1").returncode == 0
    resumed = Checkpoint.load(tmp_path / "b" / whole.name)
    assert_close(resumed.weights, Checkpoint.load(whole).weights, atol=0, rtol=0)


def test_noise_comes_before_radicals_and_pinyin(tmp_path):
    transforms = ["segment", "radicals", "pinyin", "switchout", "tokendrop"]
    options = CHARACTERS | {"transforms": transforms, "phonetic_decoder": True}
    assert Checkpoint.load(train(tmp_path, **options)).preprocessing.transforms == (
        "segment",
        "radicals",
    )


def test_raw_text_is_text_to_a_subword_model(subwords):
    options = {"transforms": ["sentencepiece"]} | subwords["sentencepiece"]
    pipeline = Pipeline(Preprocessing().overridden(options))
    example = pipeline("a</s>b", "狗</s>猫")
    assert "</s>" not in example.src and pipeline.detokenise(example.tgt) == "狗</s>猫"


def test_features_follow_their_word_into_its_subwords(subwords):
    options = {"transforms": ["onmt_tokenize", "inferfeats"], "n_src_feats": 1}
    config = Preprocessing().overridden(options | subwords["onmt_tokenize"])
    example = Pipeline(config)("gob￨N d￨V")
    assert (example.src, example.src_feats) == (
        ["g￭", "o￭", "b", "d"],
        [["N", "N", "N", "V"]],
    )


def test_each_corpus_has_its_own_prefix_and_a_target_prefix_is_forced(tmp_path):
    data = {
        name: write_corpus(tmp_path, name, [("犬", target)])
        | {"tgt_prefix": f"__{name}__", "src_suffix": "</s>", "tgt_suffix": "__end__"}
        for name, target in (("hans", "狗"), ("hant", "犬"))
    }
    options = CHARACTERS | {"transforms": ["segment", "prefix", "suffix"], "data": data}
    model = train(tmp_path, **options, phonetic_decoder=True, train_steps=60)
    assert translate(model, ["犬", ""]) == ["狗", ""]
    assert translate(model, ["犬", ""], "-tgt_prefix", "__hant__") == ["犬", ""]


def test_clean_and_normalize(tmp_path, capsys):
    pairs = [
        ("the  “dog”", "小狗儿"),
        ("a cat", "小猫儿"),
        ("", ""),
        ("собака", "小狗儿"),
        ("same", "same"),
    ]
    corpus = write_corpus(tmp_path, "a", pairs) | {"scripts_ok": ["Latin", "Common", "Han"]}
    train(tmp_path, data={"a": corpus}, transforms=["normalize", "clean"], avg_tok_min=1)
    assert "2 pairs; skipped 2 by clean; skipped 1 with an empty side" in log_of(capsys)
    assert '"dog"' in Checkpoint.load(tmp_path / "model_step_4.pt").vocabs.source


def test_a_translation_memory_reaches_the_source(tmp_path):
    memory = write_lines(tmp_path / "memory", ["dog bank!\t记忆"])
    fuzzy = epochs(tmp_path, {"transforms": ["fuzzymatch"], "tm_path": memory})(0)
    assert any(tokens[-1].endswith("｟fuzzy｠记忆") for tokens in fuzzy)


@pytest.mark.parametrize("name", ["bart", "docify", "inlinetags", "terminology"])
def test_a_transform_that_only_opennmt_has_is_refused(tmp_path, radical_model, name):
    with pytest.raises(SystemExit, match=f"the transform {name} is not supported"):
        train(tmp_path, transforms=[name])
    with pytest.raises(SystemExit, match=f"the transform {name} is not supported"):
        translate(radical_model, ["犬"], "-transforms", "segment", "radicals", name)


def test_a_transform_that_fails_is_named(tmp_path):
    with pytest.raises(SystemExit, match="not one of SentencePiece"):
        train(tmp_path, transforms=["sentencepiece"], src_subword_model=__file__, share_vocab=True)


def test_a_usual_opennmt_transformer_configuration(tmp_path, subwords):
    """The keys of OpenNMT-py's own Transformer examples, at a small size."""
    options = yaml.safe_load("""
        {transforms: [sentencepiece, filtertoolong], share_vocab: true, overwrite: false,
         bucket_size: 262144, num_workers: 2, prefetch_factor: 400, world_size: 1,
         batch_type: tokens, batch_size: 256, valid_batch_size: 256, batch_size_multiple: 8,
         accum_count: [2], accum_steps: [0], model_dtype: fp16, optim: fusedadam,
         learning_rate: 0.5, warmup_steps: 50, decay_method: noam, adam_beta2: 0.998,
         max_grad_norm: 0, label_smoothing: 0.1, param_init: 0, param_init_glorot: true,
         normalization: tokens, encoder_type: transformer, decoder_type: transformer,
         position_encoding: true, heads: 2, word_vec_size: 32, transformer_ff: 64,
         dropout_steps: [0], dropout: [0.05], attention_dropout: [0.05], average_decay: 0.0005,
         share_decoder_embeddings: true, share_embeddings: true, valid_metrics: [BLEU, TER],
         train_steps: 300}""")
    model = train(tmp_path, PAIRS, PAIRS, **options, **subwords["sentencepiece"])
    assert translate(model, SOURCES, "-batch_type", "tokens", "-batch_size", 20) == TARGETS
