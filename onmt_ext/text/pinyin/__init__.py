"""Chinese text to toned pinyin. docs/methods.md has the conventions."""

from onmt_ext.text.pinyin.converter import Converter

__all__ = ["Converter"]
