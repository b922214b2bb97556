"""The options of the log, which training, translating and serving share."""

from dataclasses import dataclass
from typing import Literal

from onmt_ext.config.option import Config, option


@dataclass(frozen=True, kw_only=True)
class LogConfig(Config):
    """The log"""

    log_file: str = option("", "A file to which the log is also appended.")
    log_file_level: Literal["NOTSET", "DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL"] = option(
        "NOTSET", "The least level that the file takes."
    )
