import json
import re
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import pytest
import sentencepiece
import torch

from onmt_ext import Translator
from onmt_ext.cli import server
from onmt_ext.server import batcher
from onmt_ext.server import running as server_life
from onmt_ext.server.models import Translate
from onmt_ext.server.protocol import Item
from tests.serving import answer, ask, send, serving
from tests.support import toy_pairs, train, translate

SOURCES = [source for source, _ in toy_pairs(16, seed=7)]


@pytest.fixture(scope="module")
def port(phonetic_model, radical_model):
    with serving(*map(Translator.load, (phonetic_model, radical_model)), max_body=200_000) as port:
        yield port


class Held:
    """A translator whose first batch waits to be let go, and which fails on 壊."""

    def __init__(self, model):
        self.translator, self.batches = Translator.load(model), []
        self.busy, self.go = threading.Event(), threading.Event()

    def translate(self, texts, **options):
        self.busy.set()
        assert self.go.wait(30)
        self.batches.append(texts)
        if "壊" in texts:
            raise RuntimeError("/a/private/path")
        return self.translator.translate(texts, **options)


@contextmanager
def busy_server(model, **limits):
    held = Held(model)
    with serving(held, **limits) as port:
        first = send(port, [{"src": "海"}])
        assert held.busy.wait(30)
        try:
            yield port, held
        finally:
            held.go.set()
        assert answer(first)[0] == 200


def queued(port, bodies):
    connections = [send(port, body) for body in bodies]
    for _ in range(3):  # by now the server has read them all
        assert ask(port, path="/translator/health") == (200, {"status": "ok"})
    return connections


def test_waiting_requests_share_a_batch_and_get_the_commands_output(phonetic_model):
    with busy_server(phonetic_model) as (port, held):
        alphas = [0, 2] * 8
        bodies = [[{"src": s, "phonetic_alpha": a}] for s, a in zip(SOURCES, alphas, strict=True)]
        connections = queued(port, bodies)
        held.go.set()
        entries = [answer(connection)[1][0][0] for connection in connections]
    assert list(map(len, held.batches)) == [1, 8, 8]
    for start, alpha in enumerate(alphas[:2]):
        flags = ("-with_score", "--phonetic_alpha", alpha)
        lines = translate(phonetic_model, SOURCES[start::2], *flags)
        for entry, (text, score) in zip(entries[start::2], map(str.split, lines), strict=True):
            assert entry["tgt"] == text
            assert entry["pred_score"] == pytest.approx(float(score), abs=1e-5)


def test_a_bad_request_spares_its_batch_mates(radical_model):
    with busy_server(radical_model) as (port, held):
        connections = queued(port, [[{"src": text}] for text in ("犬", "壊", "\ud800", "猫")])
        held.go.set()
        answers = list(map(answer, connections))
    assert len(held.batches[1]) == 4 and [status for status, _ in answers] == [200, 500, 400, 200]
    assert answers[3][1][0][0]["tgt"] == "猫" and "private" not in str(answers[1])


def test_a_large_request_lets_others_in_between_its_parts(radical_model, monkeypatch):
    for name in ("_BATCH_SIZE", "_PART_IN_COMPANY"):
        monkeypatch.setattr(batcher, name, 30)  # two lines of one character
    with busy_server(radical_model) as (port, held):
        (large,) = queued(port, [[{"src": text} for text in "犬猫鳥魚彼"]])
        (small,) = queued(port, [[{"src": "女"}]])
        held.go.set()
        assert [entry["tgt"] for entry in answer(large)[1][0]] == list("狗猫鸟鱼他")
        assert answer(small)[0] == 200
        assert held.batches[1:] == [["犬", "猫"], ["女"], ["鳥", "魚"], ["彼"]]
        status, reply = ask(port, [{"src": text} for text in "犬猫鳥\ud800"])
    assert status == 400 and reply["error"].startswith("counting from item 3, line 2: ")


def test_a_full_queue_answers_at_once_and_a_client_that_leaves_frees_its_place(radical_model):
    with busy_server(radical_model, max_queue=3) as (port, held):
        (leaver,) = queued(port, [[{"src": "犬\n犬"}]])
        assert ask(port, [{"src": "猫"}])[0] == 429
        assert ask(port, [{"src": "猫"}] * 4)[0] == 413
        leaver.close()
        queued(port, [])
        (stayer,) = queued(port, [[{"src": "猫"}]])
        held.go.set()
        assert answer(stayer)[0] == 200
    assert held.batches == [["海"], ["猫"]]


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        (b'[{"src": "a"', 400, "not JSON in UTF-8: Expecting ',' delimiter: line 1"),
        ('[{"src": "犬"}]'.encode("cp932"), 400, "not JSON in UTF-8"),
        (b"[" * 100_000, 400, "not JSON"),
        ({"src": "犬"}, 400, "must be a list"),
        ([], 400, "one or more"),
        (["犬"], 400, "item 1 must be an object"),
        ([{"src": "犬"}, {"text": "犬"}], 400, "item 2: src must be a string"),
        ([{"src": "犬", "id": "../model.pt"}], 400, "id must be an integer"),
        ([{"src": "犬"}, {"src": "犬", "id": 1}], 400, "id differs"),
        ([{"src": "犬", "id": 7}], 404, "No such model '7'"),
        ([{"src": "犬", "phonetic_alpha": "1"}], 400, "must be a number"),
        *[
            ([{"src": "犬", "phonetic_alpha": a}], 400, "alpha must be")
            for a in (-1, 1e999, 10**400)
        ],
        ([{"src": "犬", "id": 1, "phonetic_alpha": 1}], 400, "needs a model trained"),
        ([{"src": "a" * 10_001}], 413, "item 1 has 10,001 characters"),
        (iter([b" " * 100_000] * 3), 413, "-max_body"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_is_named(port, body, status, message):
    found, reply = ask(port, body)
    assert (found, reply["status"]) == (status, "error") and message in reply["error"]


def test_a_large_body_is_refused_before_it_is_sent(port):
    assert ask(port, b"", **{"Content-Length": str(10**10)})[0] == 413


def test_no_route_loads_a_file_and_no_other_site_is_answered(port):
    assert ask(port, {"opt": {"phrase_table": "x"}}, "/translator/clone_model/0")[0] == 404
    assert ask(port, [{"src": "犬"}], Host="elsewhere.example")[0] == 403
    for host in (f"localhost:{port}", f"[::1]:{port}", "[::1]"):
        assert ask(port, [{"src": "犬"}], Host=host)[0] == 200


def test_the_command_is_on_loopback_and_sigterm_finishes_what_it_accepted(radical_model):
    command = [sys.executable, "-m", "onmt_ext", "server", "-model", radical_model, "-port", "0"]
    with subprocess.Popen([*command, "-batch_size", "2"], stderr=subprocess.PIPE, text=True) as p:
        try:
            port = int(re.search(r"Serving http://127\.0\.0\.1:(\d+)$", p.stderr.readline())[1])
            connections = queued(port, [[{"src": "犬猫海"}] * 200] * 4)
            time.sleep(0.05)
            p.send_signal(signal.SIGTERM)
            for status, (entries,) in map(answer, connections):
                assert status == 200 and [entry["tgt"] for entry in entries] == ["狗猫海"] * 200
            assert (p.wait(30), p.stderr.read()) == (0, "")
        finally:
            p.kill()


def loaded(monkeypatch, folder, entries, *flags):
    (folder / "conf.json").write_text(json.dumps({"models_root": str(folder), "models": entries}))
    served = []
    monkeypatch.setattr(server_life, "serve", lambda models, _: served.append(models))
    server.main(["-m", str(folder / "conf.json"), *flags])
    return served[0]


def test_opennmts_file_with_tokenizers_and_prefixes(tmp_path, monkeypatch):
    pairs = toy_pairs(200, separator=" ")
    pieces = str(tmp_path / "pieces")
    text = (side for pair in pairs for side in pair)
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=text, model_prefix=pieces, model_type="word", vocab_size=15, minloglevel=2
    )
    files = {f"{side}_subword_model": f"{pieces}.model" for side in ("src", "tgt")}
    model = train(tmp_path, pairs, transforms=["sentencepiece"], **files, train_steps=60)
    expected = translate(model, ["犬 猫"])
    contents = torch.load(model, weights_only=False)
    del contents["onmt_ext"]  # as OpenNMT-py would have saved it
    torch.save(contents, tmp_path / "theirs.pt")
    onmt = {"type": "pyonmttok", "mode": "none", "params": {"sp_model_path": "pieces.model"}}
    entries = [
        {"id": 100, "model": "theirs.pt", "timeout": 600, "on_timeout": "to_cpu", "load": True}
        | {"opt": {"gpu": -1, "replace_unk": False, "verbose": True}}
        | {"tokenizer": {"type": "sentencepiece", "model": "pieces.model"}},
        {"models": ["theirs.pt"], "opt": {"tgt_file_prefix": True}, "tokenizer": onmt},
    ]
    models = loaded(monkeypatch, tmp_path, entries, "-min_length", "0")
    assert list(models) == [100, 0]
    assert [[r.text for r in Translate(m, None)([Item("犬 猫", "")])] for m in models.values()] == [
        expected
    ] * 2
    assert Translate(models[0], None)([Item("犬 猫", "海")])[0].text.startswith("海")


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ([], "lists no models"),
        ([{"opt": {}}], "lacks the key 'model'"),
        ([{"id": 1, "model": "a"}] * 2, "the id 1 is taken"),
        ([{"model": "a", "preprocess": ["os.system"]}], "preprocess is not supported"),
        ([{"model": "a", "opt": {"bean_size": 2}}], "the nearest is beam_size"),
        ([{"model": "a", "features": {"n_src_feat": 1}}], "the nearest is n_src_feats"),
        ([{"model": "a", "tokenizer": {"type": "sentencepiece", "modle": "m"}}], "key modle"),
    ],
)
def test_a_mistake_in_opennmts_file_is_named(tmp_path, monkeypatch, entries, message):
    with pytest.raises(SystemExit, match=message):
        loaded(monkeypatch, tmp_path, entries)


def test_an_unknown_key_at_the_top_of_the_file_is_named(tmp_path):
    (tmp_path / "conf.json").write_text('{"models": [], "model_root": "x"}')
    with pytest.raises(SystemExit, match="the nearest is models_root"):
        server.main(["-m", str(tmp_path / "conf.json")])
