"""Our server against OpenNMT-py's, on the same file of models."""

import pytest

from benchmarks.harness import PEER
from benchmarks.serving import running
from tests.serving import ask
from tests.support import toy_pairs, train


def test_the_answers_are_opennmts(tmp_path):
    model = train(tmp_path, toy_pairs(500, separator=" "), train_steps=200)
    entry = {"id": 100, "model": str(model), "load": True, "opt": {"n_best": 2, "beam_size": 2}}
    body = [{"id": 100, "src": text} for text in (" 犬 猫\n", "", "海")]
    answers = []
    for name in (PEER, "ours"):
        with running(tmp_path / f"{name}.json", entry) as (port, _):
            gets = [ask(port, path=f"/translator/{route}") for route in ("health", "models")]
            answers.append((gets, *ask(port, body)))
    (their_gets, _, their_ranks), (gets, status, ranks) = answers
    assert (gets, status) == (their_gets, 200)
    assert ranks[0] == [pytest.approx(entry, abs=1e-4) for entry in their_ranks[0]]
    assert [entry.keys() for entry in ranks[1]] == [entry.keys() for entry in their_ranks[1]]
