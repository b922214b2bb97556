"""How an experiment's models shrink at `-size small`."""

from dataclasses import dataclass, field

from onmt_ext.config.files import merged
from onmt_ext.config.model import SHORTHANDS, ModelConfig
from onmt_ext.config.option import Options
from onmt_ext.config.training import StepConfig
from onmt_ext.errors import UsageError

_SHORTHAND_WIDTHS = ("hidden_size", "word_vec_size")
_SIDE_WIDTHS = [side for name in _SHORTHAND_WIDTHS for side in SHORTHANDS[name]]


@dataclass(frozen=True)
class Reduction:
    widths: float = 1  # the factor on every layer's width
    options: Options = field(default_factory=dict)
    dropout: float = 1  # the factor on each system's own

    def __post_init__(self) -> None:
        if not all(isinstance(f, int | float) and f >= 0 for f in (self.widths, self.dropout)):
            raise UsageError("the widths and dropout of small are factors, such as 0.5")

    def applied_to(self, recipe: Options, own: Options) -> Options:
        """`own` is the system's options, which have the last word but shrink like the others'."""
        defaults = ModelConfig.options()
        unsaid = {k: defaults[k].default for k in (*_SIDE_WIDTHS, "transformer_ff")}
        if self.widths != 1:
            recipe = unsaid | dict(recipe)
        options = merged(merged(self._narrowed(recipe), self.options), self._narrowed(own))
        if self.dropout != 1:
            rates = [rate * self.dropout for rate in StepConfig.value("dropout", options)]
            options["dropout"] = rates if len(rates) > 1 else rates[0]
        return options

    def changes(self) -> list[str]:
        factors = {"widths": self.widths, "dropout": self.dropout}
        changes = [f"{name} × {factor:g}" for name, factor in factors.items() if factor != 1]
        return changes + [f"{name}: {value}" for name, value in self.options.items()]

    def _narrowed(self, options: Options) -> Options:
        def scaled(width: int) -> int:
            return round(width * self.widths) if width > 0 else width

        narrowed = dict(options)
        for name in (*_SHORTHAND_WIDTHS, *_SIDE_WIDTHS, "transformer_ff", "feat_vec_size"):
            if options.get(name) is not None:
                value = ModelConfig.value(name, options)
                narrowed[name] = [*map(scaled, value)] if name == "feat_vec_size" else scaled(value)
        return narrowed
