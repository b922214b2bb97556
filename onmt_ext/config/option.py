"""An option is one field of a frozen dataclass: a type, a default, a help text and its checks.

Flags, YAML keys, the API's arguments and a checkpoint's entries all become values here.
"""

import math
from ast import literal_eval
from codecs import BOM_UTF8
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import MISSING, dataclass, field, fields
from functools import cache
from numbers import Integral, Real
from os import PathLike, fspath
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, NamedTuple, Self, Union, cast, get_args, get_origin, get_type_hints

from onmt_ext.errors import UsageError

Options = Mapping[str, Any]  # by name, as they were given

REQUIRED: Any = MISSING

_TRUTHS = dict.fromkeys(("true", "yes", "on", "1"), True)
_TRUTHS |= dict.fromkeys(("false", "no", "off", "0"), False)


class Rules(NamedTuple):
    help: str = ""
    at_least: float | None = None
    at_most: float | None = None
    below: float | None = None
    parse: Callable[[Any], Any] | None = None
    flags: Sequence[str] = ()
    common: bool = False
    names_file: bool = False


def option(
    default: Any,
    help: str,
    *,
    at_least: float | None = None,
    at_most: float | None = None,
    below: float | None = None,
    parse: Callable[[Any], Any] | None = None,
    flags: Sequence[str] = (),
    common: bool = False,
    names_file: bool = False,
) -> Any:
    """A field of a `Config`, whose type is one of these, or one of these or None.

    - `bool`, `int`, `float`, `str`, `Path`, or a `Literal` of the choices.
    - `tuple[T, ...]`, for which one value is a list of one. The bounds apply to each.
    - `Mapping[str, T]`, which a flag spells as `key=value` pairs or as a dictionary.
    - `bytes`: a file that is named by its path, and travels in the checkpoint as its contents.

    `parse` checks or converts a value of that type. `flags` are further spellings, with their
    dashes, and `common` puts the option in the short help. With `names_file`, the value is the
    path of a text file, and a run's fingerprint has that file's contents.
    """
    metadata = {"rules": Rules(help, at_least, at_most, below, parse, flags, common, names_file)}
    if isinstance(default, dict):
        return field(default_factory=default.copy, metadata=metadata)
    return field(default=default, metadata=metadata)


class Option(NamedTuple):
    name: str
    type: Any  # without its `| None`
    default: Any
    rules: Rules
    may_be_none: bool = False

    @property
    def takes_several(self) -> bool:
        return get_origin(self.type) in (tuple, Mapping)

    @property
    def item_type(self) -> Any:
        if not self.takes_several:
            return self.type
        return get_args(self.type)[get_origin(self.type) is Mapping]

    @property
    def choices(self) -> tuple[Any, ...]:
        return get_args(self.item_type) if get_origin(self.item_type) is Literal else ()

    def checked(self, value: Any) -> Any:
        """The value in the option's type. Text is read as it would be after a flag."""
        if value is None and self.may_be_none:
            return None
        if get_origin(self.type) is tuple:
            is_list = isinstance(value, Sequence) and not isinstance(value, str)
            return tuple(map(self._item, value if is_list else [value]))
        if get_origin(self.type) is Mapping:
            return {str(key): self._item(item) for key, item in self._mapping(value).items()}
        return self._item(value)

    def _mapping(self, value: Any) -> Mapping[Any, Any]:
        if isinstance(value, Mapping):
            return value
        texts = list(map(str, value if isinstance(value, list | tuple) else [value]))
        if len(texts) == 1 and texts[0].lstrip().startswith("{"):
            if isinstance(entries := _dictionary(texts[0]), dict):
                return entries
        elif all("=" in text for text in texts):
            pairs = (text.split("=", 1) for text in texts)
            return {key: self._read(text) for key, text in pairs}
        raise self._refusal("a dictionary, or pairs of key=value", " ".join(texts))

    def _read(self, text: str) -> Any:
        import yaml  # slow to load

        try:
            return yaml.safe_load(text)
        except yaml.YAMLError:
            raise self._refusal("pairs of key=value", text) from None

    def _item(self, value: Any) -> Any:
        value, rules = self._converted(value), self.rules
        if rules.at_least is not None and value < rules.at_least:
            raise self._refusal(f"{rules.at_least} or more", value)
        if rules.at_most is not None and value > rules.at_most:
            raise self._refusal(f"{rules.at_most:,} at most", value)
        if rules.below is not None and value >= rules.below:
            raise self._refusal(f"below {rules.below}", value)
        return rules.parse(value) if rules.parse else value

    def _converted(self, value: Any) -> Any:
        kind = self.item_type
        if self.choices:
            if (choice := {str(c): c for c in self.choices}.get(str(value))) is None:
                raise self._refusal(f"one of {', '.join(map(str, self.choices))}", value)
            return choice
        if kind is bool:
            if (truth := _TRUTHS.get(str(value).lower())) is None:
                raise self._refusal("true or false", value)
            return truth
        if kind in (int, float):
            return self._number(kind, value)
        if kind is Any or (kind is bytes and isinstance(value, bytes)):
            return value
        if not isinstance(value, str | PathLike | Real):
            raise self._refusal("text" if kind is str else "a path", value)
        text = fspath(value) if isinstance(value, PathLike) else str(value)
        if kind is bytes:
            return Path(text).read_bytes().removeprefix(BOM_UTF8) if text else None
        return kind(text)

    def _number(self, kind: type, value: Any) -> Any:
        is_readable = isinstance(value, str | (Integral if kind is int else Real))
        try:
            if is_readable and not isinstance(value, bool) and math.isfinite(kind(value)):
                return kind(value)
        except (ValueError, OverflowError):
            pass
        raise self._refusal("a whole number" if kind is int else "a finite number", value)

    def _refusal(self, wanted: str, value: Any) -> UsageError:
        return UsageError(f"{self.name} must be {wanted}, not {value}")


@dataclass(frozen=True)
class Config:
    """Options that belong together. Each is converted and checked as the object is made."""

    def __post_init__(self) -> None:
        for name, declared in self.options().items():
            object.__setattr__(self, name, declared.checked(getattr(self, name)))
        self.check()

    def check(self) -> None:
        """Refuse values that do not go together."""

    @classmethod
    def options(cls) -> Mapping[str, Option]:
        return _declared(cast(Any, cls))

    @classmethod
    def from_options(cls, options: Options) -> Self:
        """It takes its own, and what is missing or None keeps its default."""
        given = {k: options[k] for k in cls.options() if options.get(k) is not None}
        for name, declared in cls.options().items():
            if declared.default is REQUIRED and given.get(name, ()) in ((), []):
                raise UsageError(f"{name} is required")
        return cls(**given)

    @classmethod
    def value(cls, name: str, options: Options) -> Any:
        """What one option would be, whether or not the others go together."""
        declared = cls.options()[name]
        return declared.default if options.get(name) is None else declared.checked(options[name])

    def but(self, **changes: Any) -> Self:
        """A copy with these values, bar any that is None. Only they need checking again."""
        other = copy(self)
        for name, value in changes.items():
            if value is not None:
                object.__setattr__(other, name, self.options()[name].checked(value))
        other.check()
        return other

    def values(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.options()}

    def changes(self) -> dict[str, Any]:
        """The values that are not the defaults."""
        return {k: v for k, v in self.values().items() if v != self.options()[k].default}


def options_of(*configs: type[Config]) -> dict[str, Option]:
    return {name: option for config in configs for name, option in config.options().items()}


@cache
def _declared(config: Any) -> dict[str, Option]:
    types, declared = get_type_hints(config), {}
    for entry in fields(config):
        if "rules" in entry.metadata:
            kind = types[entry.name]
            if optional := get_origin(kind) in (Union, UnionType):
                (kind,) = set(get_args(kind)) - {NoneType}
            # Not `is MISSING`, which a class that was copied to another process fails.
            default = entry.default_factory() if callable(entry.default_factory) else entry.default
            rules = entry.metadata["rules"]
            declared[entry.name] = Option(entry.name, kind, default, rules, optional)
    return declared


def _dictionary(text: str) -> object:
    """In Python's spelling, as OpenNMT-py has it, or in YAML's."""
    import yaml  # slow to load

    try:
        return literal_eval(text.strip())
    except (SyntaxError, TypeError, ValueError):
        try:
            return yaml.safe_load(text)
        except yaml.YAMLError:
            return None
