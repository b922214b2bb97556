"""Checkpoints, which are read without torch. docs/architecture.md has the format."""

from onmt_ext.checkpoint.file import Checkpoint

__all__ = ["Checkpoint"]
