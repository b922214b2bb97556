"""OpenNMT's Tokenizer in Python. It gives the tokens that pyonmttok 1.38 gives."""

from onmt_ext.text.tokenizer.tokenizer import Tokenizer

__all__ = ["Tokenizer"]
