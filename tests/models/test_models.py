import numpy as np
import pytest
import torch

from onmt_ext import kernels
from onmt_ext.checkpoint import Checkpoint
from onmt_ext.text.radicals import radical
from tests.support import (
    CHARACTERS,
    RADICALS,
    RNNSEARCH,
    TRANSFORMER,
    UNTIL_LEARNT,
    random_model,
    toy_pairs,
    train,
    translate,
)


def paper_rnnsearch(w, annotations, history):
    """Equations 7 to 11 for one sentence, in NumPy, from a decoder's weights by name."""

    def sigmoid(x):
        return 1 / (1 + np.exp(-x))

    backward_at_first_word = annotations[0, annotations.shape[1] // 2 :]
    s = np.tanh(w["initial.weight"] @ backward_at_first_word + w["initial.bias"])
    for token in history:
        y = w["embeddings.tables.0.weight"][token]
        query = w["query.weight"] @ s + w["query.bias"]
        e = np.array([w["v.weight"][0] @ np.tanh(query + w["key.weight"] @ h) for h in annotations])
        a = np.exp(e) / np.exp(e).sum()
        c = a @ annotations
        x_r, x_z, x_n = np.split(w["cell.weight_ih"] @ np.r_[y, c] + w["cell.bias_ih"], 3)
        s_r, s_z, s_n = np.split(w["cell.weight_hh"] @ s + w["cell.bias_hh"], 3)
        z = sigmoid(x_z + s_z)
        s = z * s + (1 - z) * np.tanh(x_n + sigmoid(x_r + s_r) * s_n)
        t = w["deep_output.weight"] @ np.r_[y, s, c] + w["deep_output.bias"]
        yield t.reshape(2, -1).max(0), a


@pytest.mark.parametrize("branch", [0, 1], ids=["words", "pinyin"])
@pytest.mark.parametrize("training", [True, False])
@torch.no_grad()
def test_rnnsearch_step_equals_the_papers_equations(tmp_path, branch, training):
    checkpoint, _ = random_model(tmp_path, **RNNSEARCH, enc_hid_size=20, phonetic_decoder=True)
    model = checkpoint.build_model().double().train(training)
    decoder = model.branches[branch].decoder
    weights = {name: weight.numpy() for name, weight in decoder.state_dict().items()}
    source, lengths, history = torch.randint(4, 10, (2, 5, 2)), [3, 5], [2, 5, 4, 7]

    with kernels.PackedWeights(torch.float64).active():
        encoded = model.encoder(source, torch.tensor(lengths))
        state, memory = decoder.start(encoded)
        expected = paper_rnnsearch(weights, encoded.states[0, :3].numpy(), history)
        for token, (output, attention) in zip(history, expected, strict=True):
            step = decoder.step(
                decoder.embed(torch.full((2, 1), token)), decoder.project_recurrent(state), memory
            )
            state = step.state
            np.testing.assert_allclose(step.output[0, 0], output, atol=1e-12)
            np.testing.assert_allclose(step.attention[0, 0], [*attention, 0, 0], atol=1e-12)


def test_the_two_decoders_share_no_weight(phonetic_model):
    model = Checkpoint.load(phonetic_model).build_model()
    words = {*model.decoder.parameters(), *model.generator.parameters()}
    pinyin = set(model.phonetic.parameters())
    assert len(words) == len(pinyin) and not words & pinyin


def share_right(model, pairs, *flags):
    sources, targets = zip(*pairs, strict=True)
    return np.mean(np.array(translate(model, sources, *flags)) == targets)


def test_the_papers_models_learn_a_toy_task(radical_model, phonetic_model):
    pairs = toy_pairs(100, seed=1)
    assert share_right(radical_model, pairs) >= 0.95
    assert share_right(radical_model, pairs, "-precision", "bf16") >= 0.95
    assert share_right(phonetic_model, pairs) >= 0.95
    assert share_right(phonetic_model, pairs, "--phonetic_alpha", 0) >= 0.95


@pytest.mark.parametrize(
    "options",
    [{"input_feed": 0}, RNNSEARCH, {"phonetic_decoder": True, "model_dtype": "bf16"}],
    ids=["no-feed", "rnnsearch", "luong-phonetic-bf16"],
)
def test_other_models_learn_it_too(tmp_path, options):
    model = train(tmp_path, toy_pairs(2000), **CHARACTERS, **options, **UNTIL_LEARNT)
    assert share_right(model, toy_pairs(100, seed=1)) >= 0.95


def test_a_transformer_takes_radicals_and_the_phonetic_branch(tmp_path):
    options = TRANSFORMER | RADICALS | {"phonetic_decoder": True, "feat_merge": "sum"}
    # Every source character is <unk>, so the radicals alone carry the task. 猫 has 犬's.
    pairs = [pair for pair in toy_pairs(3000) if "猫" not in pair[0]]
    model = train(tmp_path, pairs[100:], **options, **UNTIL_LEARNT, src_vocab_size=4)
    assert share_right(model, pairs[:100]) >= 0.9
    scores = [translate(model, ["犬"], "-with_score", "--phonetic_alpha", a)[0] for a in (0, 5)]
    assert float(scores[0].split("\t")[1]) > float(scores[1].split("\t")[1])


@pytest.mark.parametrize("merge", ["concat", "sum", "mlp", None])
def test_the_radical_alone_translates_characters_never_seen(tmp_path, merge):
    def pairs(characters):
        return [(a + b, radical(a) + radical(b)) for a in characters for b in characters]

    options = RADICALS | {"feat_merge": merge} if merge else CHARACTERS
    # Only the specials fit in the source vocabulary, so every character is <unk>.
    model = train(tmp_path, pairs("海河林松語話") * 4, **options, src_vocab_size=4, train_steps=150)
    accuracy = share_right(model, pairs("湖桜詩"))
    assert accuracy == 1 if merge else accuracy < 0.2


@pytest.mark.parametrize(("merge", "total"), [("concat", 16 + 5 + 3), ("mlp", 16)])
def test_each_feature_has_its_own_width_and_an_inline_one_is_used(tmp_path, merge, total):
    pairs = [("犬￨a", "一"), ("犬￨b", "二"), ("犬￨b 犬￨a", "二一")] * 20
    options = {"n_src_feats": 1, "feat_vec_size": [5, 3], "feat_merge": merge, "train_steps": 60}
    model = train(tmp_path, pairs, **RADICALS, **options)
    embeddings = Checkpoint.load(model).build_model().encoder.embeddings
    assert [table.embedding_dim for table in embeddings.tables] == [16, 5, 3]
    assert embeddings(torch.zeros(1, 1, 3, dtype=torch.long)).size(2) == total
    assert share_right(model, pairs[:3]) == 1
