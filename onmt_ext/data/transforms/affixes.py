"""Fixed tokens at either end of a line, such as a tag for a language or a domain."""

from dataclasses import dataclass

from onmt_ext.config.option import option
from onmt_ext.data.transforms.base import Context, Example, Transform


@dataclass(frozen=True, kw_only=True)
class Prefix(Transform):
    """Puts fixed tokens before each source and target."""

    per_corpus = True

    src_prefix: str = option("", "Tokens to put before each source, with spaces between them.")
    tgt_prefix: str = option(
        "", "Tokens to put before each target. A translation begins with them, and then loses them."
    )

    def specials(self) -> tuple[list[str], list[str]]:
        return _tokens(self.src_prefix), _tokens(self.tgt_prefix)

    def apply(self, example: Example, context: Context) -> Example:
        if self.src_prefix:
            example.src = self.src_prefix.split(" ") + example.src
        if self.tgt_prefix and example.tgt is not None:
            example.tgt = self.tgt_prefix.split(" ") + example.tgt
        return example

    def reverse(self, text: str, context: Context) -> str:
        if self.tgt_prefix and text.startswith(self.tgt_prefix):
            return text[len(self.tgt_prefix) + 1 :]
        return text


@dataclass(frozen=True, kw_only=True)
class Suffix(Transform):
    """Puts fixed tokens after each source and target."""

    per_corpus = True

    src_suffix: str = option("", "Tokens to put after each source, with spaces between them.")
    tgt_suffix: str = option(
        "", "Tokens to put after each target. They are removed from the end of a translation."
    )

    def specials(self) -> tuple[list[str], list[str]]:
        return _tokens(self.src_suffix), _tokens(self.tgt_suffix)

    def apply(self, example: Example, context: Context) -> Example:
        if self.src_suffix:
            example.src = example.src + self.src_suffix.split(" ")
        if self.tgt_suffix and example.tgt is not None and not example.tgt_is_prefix:
            example.tgt = example.tgt + self.tgt_suffix.split(" ")
        return example

    def reverse(self, text: str, context: Context) -> str:
        return text.removesuffix(f" {self.tgt_suffix}") if self.tgt_suffix else text


def _tokens(affix: str) -> list[str]:
    """A doubled space puts an empty token in the line, which no vocabulary file could hold."""
    return [token for token in affix.split(" ") if token]
