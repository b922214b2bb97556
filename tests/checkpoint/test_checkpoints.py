import os
import pickle
import random
import subprocess
import sys
import zipfile
from argparse import Namespace

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from onmt_ext.checkpoint import Checkpoint
from onmt_ext.checkpoint.migrations import FORMAT_VERSION
from onmt_ext.compat.pickles import read_pickle
from onmt_ext.errors import UsageError
from tests.support import ROOT, SMALL_RUN, toy_pairs, train, translate

FORMATS = sorted(ROOT.glob("tests/checkpoint/formats/*.pt"))


def test_each_format_has_a_model():
    versions = {read_pickle(path)["onmt_ext"]["format_version"] for path in FORMATS}
    assert versions == set(range(1, FORMAT_VERSION + 1))


@pytest.mark.parametrize("path", FORMATS, ids=lambda path: path.stem)
def test_every_format_translates_and_resumes(tmp_path, path):
    """They were trained on the toy task, so the lexicon gives the right answers."""
    (tmp_path / "old.pt").write_bytes(path.read_bytes())
    assert translate(tmp_path / "old.pt", ["犬鳥海", "彼女其"]) == ["狗鸟海", "他她它"]
    start = Checkpoint.load(path)
    options = start.preprocessing.values() | start.preprocessing.settings
    options |= dict.fromkeys(SMALL_RUN) | {"train_from": str(path), "valid_steps": 1}
    options["train_steps"] = start.step + 2
    resumed = train(tmp_path, toy_pairs(2000), [("犬", "狗")], **options)
    assert translate(resumed, ["犬鳥海", "彼女其"]) == ["狗鸟海", "他她它"]
    assert Checkpoint.load(resumed).step == start.step + 2
    if start.progress:
        assert Checkpoint.load(resumed).progress["epoch"] >= start.progress["epoch"] > 0


@pytest.mark.parametrize("path", FORMATS, ids=lambda path: path.stem)
def test_no_weight_is_lost_or_renamed_on_the_way_through(tmp_path, path):
    Checkpoint.load(path).save(tmp_path / "again.pt")
    before, after = (torch.load(p, weights_only=False) for p in (path, tmp_path / "again.pt"))
    for contents in (before, after):  # a constant, which marks the model for OpenNMT-py to refuse
        contents["model"] = {k: v for k, v in contents["model"].items() if ".scale." not in k}
    for key in ("model", "generator", "optim"):
        assert_close(after[key], before[key], atol=0, rtol=0)
    assert after["vocab"] == before["vocab"]


def test_the_reader_gives_what_torchs_gives(tmp_path):
    base = torch.randn(4, 6)
    tensors = {"t": base.t(), "slice": base[1:3, ::2], "scalar": base[1, 1], "none": base[:0]}
    for dtype in (torch.half, torch.double, torch.long, torch.int8, torch.bool):
        tensors[str(dtype)] = (base * 9).to(dtype)
    plain = {"a": [1, -(2**70), 0.5, None, True, "犬"], "b": (1, (2, 3), {4}), 5: {}}
    torch.save([tensors, base.bfloat16(), plain, Namespace(x=[1])], tmp_path / "file.pt")
    arrays, halves, data, options = read_pickle(tmp_path / "file.pt")
    assert_close(arrays, {name: tensor.numpy() for name, tensor in tensors.items()}, atol=0, rtol=0)
    assert np.array_equal(halves, base.bfloat16().float().numpy())
    assert (data, options) == (plain, {"x": [1]})


def test_reading_needs_no_torch(radical_model):
    code = (
        "import sys; from onmt_ext.checkpoint import Checkpoint\n"
        "weights = Checkpoint.load(sys.argv[1]).weights\n"
        "print(weights['generator.bias'].shape, 'torch' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", code, radical_model], text=True)
    assert printed == "(16,) False\n"  # 4 specials and 8 characters, filled out to 16


class Payload:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_loading_runs_no_code(tmp_path, radical_model):
    torch.save({"opt": Payload(tmp_path / "ran")}, tmp_path / "zip.pt")
    (tmp_path / "pickle.pt").write_bytes(pickle.dumps(Payload(tmp_path / "ran")))
    both = (tmp_path / "pickle.pt").read_bytes() + radical_model.read_bytes()
    (tmp_path / "both.pt").write_bytes(both)
    (tmp_path / "truncated.pt").write_bytes(radical_model.read_bytes()[:5000])
    (tmp_path / "empty.pt").touch()
    for path in tmp_path.glob("*.pt"):
        with pytest.raises(UsageError, match="is truncated or is not a checkpoint"):
            Checkpoint.load(path)
    assert not (tmp_path / "ran").exists()


def rewritten(source, target, change):
    """A copy of an archive, with each entry through `change(name, contents)`."""
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(name, old.read(name)))
    return target


def test_every_size_is_checked_against_the_file(tmp_path):
    torch.save(torch.zeros(7, 11), good := tmp_path / "good.pt")
    changes = {
        "not the number stated": lambda name, data: data[:-4] if "data/" in name else data,
        "larger than its storage": lambda _, data: data.replace(b"K\x07K\x0b", b"K\x08K\x0b"),
    }
    for message, change in changes.items():
        with pytest.raises(UsageError, match=message):
            read_pickle(rewritten(good, tmp_path / "bad.pt", change))
    torch.save(torch.zeros(1).expand(10**6, 10**6), tmp_path / "huge.pt")
    with pytest.raises(UsageError, match="larger than its storage"):
        read_pickle(tmp_path / "huge.pt")


def test_a_damaged_checkpoint_loads_or_gets_a_message(tmp_path, radical_model):
    rng, refused = random.Random(0), 0

    def damaged(name, data):
        at = rng.randrange(len(data))
        return data[:at] + rng.randbytes(1) + data[at + 1 :] if name.endswith(".pkl") else data

    for number in range(150):
        try:
            Checkpoint.load(rewritten(radical_model, tmp_path / f"{number}.pt", damaged))
        except UsageError:
            refused += 1
    assert 30 < refused < 150


def test_a_checkpoint_cannot_name_a_file_to_read(tmp_path, radical_model, subwords):
    contents = torch.load(radical_model, weights_only=False)
    entry = contents["onmt_ext"]["preprocessing"]
    entry |= {"transforms": ["segment", "bpe", "radicals"], "settings": subwords["bpe"]}
    torch.save(contents, tmp_path / "model.pt")
    with pytest.raises(SystemExit, match="bpe needs src_subword_model"):
        translate(tmp_path / "model.pt", ["犬"])


def test_a_later_format_is_named(tmp_path, radical_model):
    contents = torch.load(radical_model, weights_only=False)
    contents["onmt_ext"]["format_version"] += 1
    torch.save(contents, tmp_path / "model.pt")
    with pytest.raises(UsageError, match="written by a later onmt-ext"):
        Checkpoint.load(tmp_path / "model.pt")
