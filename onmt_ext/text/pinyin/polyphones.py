"""Chooses a polyphone's reading with the weights of g2pM (Park and Lee, 2020), a small BiLSTM.

BLAS adds in an order that depends on the batch's size. So weights and states are rounded until
every sum is exact, and no reading can depend on the other sentences.
"""

import pickle
from collections.abc import Sequence
from functools import cache
from itertools import batched, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onmt_ext.text.pinyin.dictionary import numbered, usual_reading
from onmt_ext.text.pinyin.lexicon import package_file

type Question = tuple[str, list[int]]  # a sentence, and the places of polyphones in it
type _Floats = NDArray[np.floating]

_GRID = 512  # states and weights take 9 bits each after the point, which leaves a float32 six
_BATCH = 512  # sentences, whose states stay in the cache
# Its training set has rare readings far more often than text does, so the usual one starts ahead.
_HEAD_START = 2.0
_START, _END = "시", "끝"  # as g2pM marks them


@cache
def choices() -> dict[str, list[str]]:
    """The readings of each character that the network knows as a polyphone."""
    classes = _load("class2idx")
    known = {c: [s for s in all_ if s in classes] for c, all_ in _load("digest_cedict").items()}
    return {character: found for character, found in known.items() if len(found) > 1}


def choose(questions: Sequence[Question]) -> list[list[str]]:
    """For each sentence, a syllable for each of its places."""
    answers: list[list[str]] = [[] for _ in questions]
    longest_first = sorted(range(len(questions)), key=lambda index: -len(questions[index][0]))
    for batch in batched(longest_first, _BATCH):
        syllables = iter(_network()([questions[index] for index in batch]))
        for index in batch:
            answers[index] = [next(syllables) for _ in questions[index][1]]
    return answers


class _Network:
    def __init__(self) -> None:
        weights = {name: array.astype(np.float64) for name, array in _load("np_ckpt").items()}
        self._ids, self._classes = _load("char2idx"), _load("class2idx")
        self._forward, self._backward = _Lstm(weights, "l0"), _Lstm(weights, "l0_reverse")
        self._hidden, self._hidden_bias, self._output, self._output_bias = (
            _rounded(weights[f"logit_layer.{layer}.{part}"])
            for layer in (0, 2)
            for part in ("weight", "bias")
        )

    def __call__(self, questions: list[Question]) -> list[str]:
        # Each direction stops at the last place that it is asked about.
        onward = [(_START + text[: at[-1] + 1], [p + 1 for p in at]) for text, at in questions]
        back = [(_END + text[at[0] :][::-1], [len(text) - p for p in at]) for text, at in questions]
        states = [self._states(self._forward, onward), self._states(self._backward, back)]
        hidden = np.maximum(np.hstack(states) @ self._hidden.T + self._hidden_bias, 0)
        rows: dict[str, list[int]] = {}
        for row, character in enumerate(text[p] for text, at in questions for p in at):
            rows.setdefault(character, []).append(row)
        syllables = [""] * len(hidden)
        for character, found in rows.items():
            names = choices()[character]
            classes = [self._classes[name] for name in names]
            scores = hidden[found] @ self._output[classes].T + self._output_bias[classes]
            spelt = ["er5" if name == "r5" else numbered(name) for name in names]
            scores += [_HEAD_START * (s == usual_reading(character)) for s in spelt]
            for row, best in zip(found, scores.argmax(1).tolist(), strict=True):
                syllables[row] = spelt[best]
        return syllables

    def _states(self, lstm: "_Lstm", questions: list[Question]) -> _Floats:
        lengths = np.array([len(text) for text, _ in questions])
        text = "".join(text for text, _ in questions)
        ids = np.fromiter(map(self._ids.get, text, repeat(self._ids["<UNK>"])), np.intp, len(text))
        starts = (np.cumsum(lengths) - lengths).tolist()
        wanted = [start + p for start, (_, at) in zip(starts, questions, strict=True) for p in at]
        return lstm(ids, lengths)[wanted]


class _Lstm:
    def __init__(self, weights: dict[str, _Floats], direction: str) -> None:
        inputs, recurrent, *biases = (
            weights[f"lstm.{name}_{direction}"]
            for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
        )
        self._size = recurrent.shape[1]
        # sigmoid(x) is (1 + tanh(x / 2)) / 2, so with halved weights one tanh serves all gates.
        scale = np.repeat([0.5, 0.5, 1, 0.5], self._size)
        inputs = (weights["embedding.weight"] @ inputs.T + sum(biases)) * scale
        self._inputs = inputs.astype(np.float32)
        self._recurrent = _rounded(recurrent * scale[:, None]).astype(np.float32)

    def __call__(self, ids: NDArray[np.intp], lengths: NDArray[np.intp]) -> _Floats:
        """The state after each id. The sentences lie end to end."""
        starts = (np.cumsum(lengths) - lengths)[np.argsort(-lengths)]
        states = np.empty((len(ids), self._size), np.float32)
        state = cell = np.zeros((self._size, len(lengths)), np.float32)
        for step in range(lengths.max()):
            count = np.count_nonzero(lengths > step)
            places = starts[:count] + step
            gates = self._recurrent @ state[:, :count]
            gates += self._inputs[ids[places]].T
            write, keep, new, show = np.tanh(gates, out=gates).reshape(4, self._size, count)
            cell = ((keep + 1) * cell[:, :count] + (write + 1) * new) * 0.5
            state = np.rint((show + 1) * np.tanh(cell) * (_GRID / 2)) / _GRID
            states[places] = state.T
        return states


def _rounded(weights: _Floats) -> _Floats:
    return np.rint(weights * _GRID) / _GRID


@cache
def _network() -> _Network:
    return _Network()


def _load(name: str) -> dict[str, Any]:
    """These pickles are part of an installed package, and as trusted as its code."""
    return pickle.loads(package_file("g2pM", f"{name}.pkl").read_bytes())
