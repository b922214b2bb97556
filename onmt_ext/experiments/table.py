"""An experiment's results as Markdown."""

import re
from collections.abc import Iterator, Sequence
from statistics import mean

from onmt_ext.evaluation.significance import SIGNIFICANT
from onmt_ext.experiments.corpus import MEAN
from onmt_ext.experiments.plan import Plan
from onmt_ext.experiments.results import Measure, Result
from onmt_ext.text.corpus_folder import DEV

_WITH_SEEDS = f"""\
A figure is the mean over seeds ± their standard deviation. In square brackets is its 95% confidence
interval, which allows for the choice of test lines and for the luck of training. Both tests are
two-sided: p (lines) asks whether these models differ, and p (seeds) whether the systems differ by
more than their seeds do. A difference is bold if both are below {SIGNIFICANT}, and its interval
leaves out 0."""
_WITH_ONE_SEED = """\
In square brackets is a 95% confidence interval, which allows for the choice of test lines. The test
is two-sided, and asks whether these models differ. One seed cannot tell a difference between
systems from the luck of training, so none is bold."""


def markdown(
    plan: Plan, results: Sequence[Result], setting: str, notes: Sequence[str] = ()
) -> Iterator[str]:
    yield from (f"# {_text(plan.title)}", "", _text(setting), "")
    yield _WITH_SEEDS if len(results[0].steps) > 1 else _WITH_ONE_SEED
    if any(result.paper for result in results):
        corpus = _text(plan.papers_corpus.get(plan.sources[0], "its own corpus"))
        yield f"Figures in round brackets are the paper's, on {corpus}."
    yield from [""] * bool(notes) + [f"- {_text(note)}" for note in notes]
    figures = ["Pairs", "Steps", "Minutes", "Dev perplexity", *(f"`{m}`" for m in plan.metrics)]
    tests = [f"Δ `{plan.metrics[0]}`", "p (lines)", "p (seeds)"]
    for split in results[0].scores:
        yield from ("", f"## {'Mean of the sets' if split == MEAN else _text(split)}", "")
        yield _row(["System", *figures, "Against", *tests])
        yield f"|---|{'--:|' * len(figures)}---|{'--:|' * len(tests)}"
        for result in results:
            yield _row([*_figures(plan, result, split), *_tests(plan, result, split)])


def _figures(plan: Plan, result: Result, split: str) -> Iterator[str]:
    yield from (_text(result.system), _range(result.pairs), _range(result.steps))
    yield f"{mean(result.minutes):.1f}"
    yield _figure(result.dev_perplexity, result.paper.get(DEV, {}).get("ppl"))
    for name in plan.metrics:
        yield _figure(result.scores[split][name], result.paper.get(split, {}).get(name))


def _tests(plan: Plan, result: Result, split: str) -> list[str]:
    if result.against is None:
        return [""] * 4
    change = result.differences[split][plan.metrics[0]]
    p_values, (low, high) = (change.p_lines, change.p_seeds), change.interval or (0, 0)
    size = f"{change.mean:+z.2f}"
    if all(p is not None and p < SIGNIFICANT for p in p_values) and not low <= 0 <= high:
        size = f"**{size}**"
    return [_text(result.against), size + _margins(change, "+"), *map(_p_value, p_values)]


def _figure(measure: Measure, papers: float | None) -> str:
    return f"{measure.mean:.2f}{_margins(measure)}" + ("" if papers is None else f" ({papers:.2f})")


def _margins(measure: Measure, sign: str = "") -> str:
    spread = "" if measure.spread is None else f" ± {measure.spread:.2f}"
    ends = ", ".join(f"{end:{sign}z.2f}" for end in measure.interval or ())
    return spread + f" [{ends}]" * bool(ends)


def _p_value(p: float | None) -> str:
    return "" if p is None else "< 0.001" if p < 0.001 else f"{p:.3f}"


def _range(counts: Sequence[int]) -> str:
    return " to ".join(f"{count:,}" for count in sorted({min(counts), max(counts)}))


def _row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _text(text: str) -> str:
    return re.sub(r"[\\`*|<>\[\]&~$#]|(?<!\w)_|_(?!\w)", r"\\\g<0>", " ".join(text.split()))
