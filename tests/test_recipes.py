import pytest

from onmt_ext.checkpoint import Checkpoint
from onmt_ext.cli import train as train_command
from onmt_ext.config.files import read_options
from tests.support import ROOT, translate, write_lines

RADICAL_PAPER = {
    "embedding_dropout": False,
    **{"encoder_type": "brnn", "rnn_type": "LSTM", "layers": 1, "hidden_size": 512},
    **{"tgt_word_vec_size": 512, "param_init": 0.1, "optim": "sgd", "learning_rate": 1},
    **{"batch_size": 10, "max_grad_norm": 1, "src_segmenter": "char", "tgt_segmenter": "char"},
}
BASELINE = RADICAL_PAPER | {"src_word_vec_size": 512, "dropout": 0.8}
RADICALS = RADICAL_PAPER | {"src_word_vec_size": 448, "feat_vec_size": 64, "input_feed": 1}
PA_NMT_PAPER = {
    **{"decoder_type": "rnnsearch", "word_vec_size": 512, "enc_hid_size": 2 * 1024},
    **{"dec_hid_size": 1024, "optim": "adadelta", "learning_rate": 1, "batch_size": 128},
    **{"src_vocab_size": 30_000, "tgt_vocab_size": 30_000, "param_init_glorot_normal": True},
}
SETTINGS = {
    "ja-zh-char-nofeed": BASELINE | {"input_feed": 0},
    "ja-zh-char": BASELINE | {"input_feed": 1},
    "ja-zh-radical-dropout08": RADICALS | {"dropout": 0.8},
    "ja-zh-radical": RADICALS | {"dropout": 0.3},
    "ja-zh-rnnsearch": PA_NMT_PAPER | {"phonetic_decoder": False, "src_segmenter": "ja"},
    "ja-zh-phonetic": PA_NMT_PAPER | {"phonetic_decoder": True, "src_segmenter": "ja"},
    "en-zh-rnnsearch": PA_NMT_PAPER | {"phonetic_decoder": False, "src_segmenter": "en"},
    "en-zh-phonetic": PA_NMT_PAPER | {"phonetic_decoder": True, "src_segmenter": "en"},
}
TEXT = {"ja": "犬が走る。", "en": "The dog runs.", "zh": "狗在跑。"}


@pytest.mark.parametrize("name", SETTINGS)
def test_a_recipe_has_the_papers_settings(name):
    recipe = read_options(ROOT / f"recipes/{name}.yaml")
    assert {key: recipe[key] for key in SETTINGS[name]} == SETTINGS[name]
    assert recipe["early_stopping"] > 0


@pytest.mark.parametrize("path", sorted(ROOT.glob("recipes/*.yaml")), ids=lambda path: path.stem)
def test_a_recipe_trains_and_translates(path, tmp_path, monkeypatch):
    if read_options(path)["src_segmenter"] == "ja":
        pytest.importorskip("fugashi")
    monkeypatch.chdir(tmp_path)
    source = path.name[:2]
    folder = tmp_path / f"data/{source}-zh"
    folder.mkdir(parents=True)
    for language in (source, "zh"):
        for split in ("train", "dev"):
            write_lines(folder / f"{split}.{language}", [TEXT[language]] * 2)
    small = ["-hidden_size", "32", "-learning_rate", "0.01", "-dropout", "0"]
    if "pointer" in read_options(path):
        small += ["-word_vec_size", "32", "-train_epochs", "0", "-warmup_steps", "5"]
    else:
        small += ["-optim", "adam"]
    train_command.main(["-config", str(path), *small, "-train_steps", "30", "-valid_epochs", "30"])

    best = tmp_path / f"runs/{path.stem}/model_best.pt"
    assert translate(best, [TEXT[source]]) == [TEXT["zh"]]
    assert Checkpoint.load(best).preprocessing.features == ["radicals"] * ("radical" in path.stem)
