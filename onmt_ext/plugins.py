"""Users' source features, transforms and scorers, each known by a name.

A name comes from a call of `register_*`, or from an installed package's entry point. Nothing else
makes us import code: neither a YAML file nor a checkpoint can name a module.
"""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

from onmt_ext.errors import UsageError
from onmt_ext.log import logger

FEATURES, TRANSFORMS, SCORERS = "onmt_ext.features", "onmt_ext.transforms", "onmt_ext.scorers"

registered: dict[str, dict[str, Any]] = {FEATURES: {}, TRANSFORMS: {}, SCORERS: {}}  # by calls


def register_feature[F: Callable[[str], object]](name: str) -> Callable[[F], F]:
    """Decorates a function from a source token's text to its label. `transforms` can name it."""
    return _registering(FEATURES, name)


def register_transform[T: type](name: str) -> Callable[[T], T]:
    """Decorates a subclass of `Transform`. `transforms` can name it, and its fields are options."""
    return _registering(TRANSFORMS, name)


def register_scorer[F: Callable[..., object]](name: str) -> Callable[[F], F]:
    """Decorates what makes a scorer from a model's vocabularies. `scorers` can name it."""
    return _registering(SCORERS, name)


def plugins(group: str) -> dict[str, Any]:
    return _installed()[group] | registered[group]


def _registering[T](group: str, name: str) -> Callable[[T], T]:
    if not (isinstance(name, str) and re.fullmatch(r"[\w.-]+", name)):
        raise UsageError(f"a plug-in's name takes letters, digits, - and _, and is not {name!r}")

    def register(plugin: T) -> T:
        registered[group][name] = plugin
        return plugin

    return register


@cache
def _installed() -> dict[str, dict[str, Any]]:
    from importlib.metadata import entry_points  # slow to load

    found: dict[str, dict[str, Any]] = {group: {} for group in registered}
    for entry in (entry for entry in entry_points() if entry.group in found):
        try:
            found[entry.group][entry.name] = entry.load()
        except Exception as error:  # it must not stop those who do not use it
            logger.warning(f"The plug-in {entry.name} did not load: {error!r}")
    return found
