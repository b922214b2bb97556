"""Explanations as HTML. Every value is escaped, and the page loads nothing."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from onmt_ext.report.explanation import Explanation


def offline_report(model: str, explanations: Sequence[Explanation], lines: int) -> str:
    """`lines` is how many were translated, of which these are the first."""
    return _render("report.html", title=model, explanations=explanations, lines=lines)


def served_page(alphas: Mapping[int, float | None], url_root: str, nonce: str) -> str:
    """`alphas` has each model's own α, by its id."""
    return _render("served.html", title="onmt-ext", alphas=alphas, url_root=url_root, nonce=nonce)


def fragment(explanations: Sequence[Explanation]) -> str:
    return _render("explanations.html", explanations=explanations)


def _render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["cells"] = _cells
    return environment


def _cells(shades: Sequence[int]) -> Markup:
    """A report has half a million, which a loop in the template would escape one by one."""
    return Markup("".join([f"<td class=s{shade:d}>" for shade in shades]))
