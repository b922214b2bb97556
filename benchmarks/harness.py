"""Runs commands turn by turn, and lays out what they measured."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import NamedTemporaryFile
from typing import NamedTuple

from onmt_ext.kernels.runtime import has_bf16, select_device

PEER = "OpenNMT-py"
_USUAL_PEER = Path(__file__).parent.parent / ".venv-opennmt/bin/python"
PEER_PYTHON = Path(os.environ.get("OPENNMT_PYTHON", _USUAL_PEER))
HAS_PEER = PEER_PYTHON.is_file()  # or only we are timed
HEADER = (
    "| Work | Run | Speed | Multiple of OpenNMT-py (range) | Peak GB | Of peak FLOP/s | Note |\n"
    "|---|---|--:|--:|--:|--:|---|"
)

# OpenNMT-py's bare torch.load needs this on current torch.
ENVIRONMENT = os.environ | {"TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1"}

# A child's peak memory starts from its parent's, so a small process stands between.
_MEASURE = (
    "import pathlib, resource, subprocess, sys\n"
    "status = subprocess.call(sys.argv[2:])\n"
    "pathlib.Path(sys.argv[1]).write_text(str(resource.getrusage(-1).ru_maxrss))\n"
    "sys.exit(status)"
)


@dataclass(frozen=True)
class Bench:
    training_data: Path  # each has ja-zh/ and en-zh/
    translation_data: Path
    folder: Path
    rounds: int
    gpu: bool

    def precisions(self, training: bool) -> list[str]:
        """Those that this hardware has."""
        bf16 = has_bf16(select_device(0 if self.gpu else None))
        return ["fp32"] + ["bf16"] * bf16 + ["int8"] * (not (training or self.gpu))


class Finished(NamedTuple):
    log: str
    seconds: float
    peak_gb: float


class Measure(NamedTuple):
    speed: float
    peak_gb: float


Contenders = Mapping[str, Callable[[], Measure]]


def program(module: str) -> list[str]:
    """OpenNMT-py runs in its own environment."""
    return [str(PEER_PYTHON) if module.startswith("onmt.") else sys.executable, "-m", module]


def run(module: str, *arguments: object) -> Finished:
    with NamedTemporaryFile("r") as peak:
        command = [sys.executable, "-c", _MEASURE, peak.name, *program(module)]
        began = time.perf_counter()
        result = subprocess.run(
            [*command, *map(str, arguments)], env=ENVIRONMENT, capture_output=True, text=True
        )
        if result.returncode:
            sys.exit(result.stderr)
        unit = 1 if sys.platform == "darwin" else 1024
        return Finished(result.stderr, time.perf_counter() - began, int(peak.read()) * unit / 1e9)


def fastest(settings: Contenders) -> tuple[str, Callable[[], Measure]]:
    """The best of OpenNMT-py's settings, by one run of each."""
    return max(settings.items(), key=lambda named: named[1]().speed if len(settings) > 1 else 0)


def take_turns(contenders: Contenders, rounds: int) -> dict[str, list[Measure]]:
    turns = [{name: measure() for name, measure in contenders.items()} for _ in range(rounds)]
    return {name: [turn[name] for turn in turns] for name in contenders}


def report(
    work: str,
    unit: str,
    results: Mapping[str, list[Measure]],
    limits: Mapping[str, float],
    notes: Mapping[str, str],
) -> None:
    """`limits` has the speed at which a run would spend all its time multiplying matrices."""
    for index, (name, measures) in enumerate(results.items()):
        speed, peak = (median(values) for values in zip(*measures, strict=True))
        multiple = _multiple(measures, results[PEER]) if PEER in results.keys() - {name} else ""
        cells = [
            "" if index else work,
            name,
            f"{speed:,.{0 if speed >= 100 else 1}f} {unit}",
            multiple,
            f"{peak:.1f}",
            f"{speed / limits[name]:.0%}" if name in limits else "",
            notes.get(name, ""),
        ]
        print(f"| {' | '.join(cells)} |", flush=True)


def _multiple(ours: list[Measure], theirs: list[Measure]) -> str:
    ratios = [a.speed / b.speed for a, b in zip(ours, theirs, strict=True)]
    ratio = median(m.speed for m in ours) / median(m.speed for m in theirs)
    return f"**{ratio:.1f}** ({min(ratios):.1f} to {max(ratios):.1f})"
