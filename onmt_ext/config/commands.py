"""The options by which a command reads its other options from a file, or writes them to one."""

from dataclasses import dataclass

from onmt_ext.config.option import Config, option


@dataclass(frozen=True, kw_only=True)
class ConfigFile(Config):
    """The configuration file"""

    config: str | None = option(
        None,
        "A YAML file with any of these options as its keys. Flags overrule it, and its key "
        "extends names another such file to build on.",
        common=True,
    )
    save_config: str | None = option(None, "Write the given options to this file, and exit.")
