"""Learning curves, and a score against α."""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.ticker import LogFormatter

from onmt_ext.experiments.results import Result
from onmt_ext.text.output import open_atomically

_ALPHA = "phonetic_alpha"
_CJK_FONT = re.compile(r"CJK|WenQuanYi|YaHei|PingFang|Hiragino Sans")


def plot_learning(results: Sequence[Result], path: Path) -> None:
    """A colour for each model, and a line for each of its seeds."""
    with _canvas("Step", "Dev perplexity", path) as axes:
        drawn: list[object] = []
        legend = {}
        for result in results:
            if result.curves not in drawn:  # or it is the same model with another search
                for curve in filter(None, result.curves):
                    points = zip(*curve, strict=True)
                    (legend[result.system],) = axes.plot(*points, f"C{len(drawn)}.-", lw=1, ms=3)
                drawn.append(result.curves)
        if legend:
            axes.set_yscale("log")
            for set_labels in (axes.yaxis.set_major_formatter, axes.yaxis.set_minor_formatter):
                set_labels(LogFormatter(minor_thresholds=(2, 0.6)))
            axes.legend(legend.values(), legend, frameon=False)


def is_sweep(results: Sequence[Result]) -> bool:
    alphas = {result.search.get(_ALPHA) for result in results} - {None}
    return len(alphas) == len(results) > 2


def plot_alpha(results: Sequence[Result], metric: str, path: Path) -> None:
    """On the first split."""
    split = next(iter(results[0].scores))
    ranked = sorted(results, key=lambda result: float(result.search[_ALPHA]))
    alphas = [float(result.search[_ALPHA]) for result in ranked]
    measures = [result.scores[split][metric] for result in ranked]
    with _canvas("α", f"{metric} on {split}", path) as axes:
        seeds = axes.plot(alphas, [measure.by_seed for measure in measures], color="0.7", lw=1)
        (mean,) = axes.plot(alphas, [measure.mean for measure in measures], "C0o-")
        axes.legend([mean, seeds[0]], ["mean", "each seed"], frameon=False)


@contextmanager
def _canvas(across: str, up: str, path: Path) -> Iterator[Axes]:
    """The names of systems and splits are text, and may be Chinese."""
    cjk = sorted(filter(_CJK_FONT.search, fontManager.get_font_names()))[:1]
    style = rc_context({"text.parse_math": False, "font.family": ["sans-serif", *cjk]})
    with style, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(6, 3.6), dpi=120, layout="constrained")
        axes = figure.add_subplot(xlabel=across, ylabel=up)
        axes.spines[["top", "right"]].set_visible(False)
        yield axes
        with open_atomically(path) as file:
            figure.savefig(file, format="png")
