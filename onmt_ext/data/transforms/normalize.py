"""Moses's normalisation of punctuation."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from onmt_ext.config.option import option
from onmt_ext.data.transforms.base import Context, Example, Transform


@dataclass(frozen=True, kw_only=True)
class Normalize(Transform):
    """Evens out quotation marks, dashes and the spaces around punctuation, as Moses does."""

    per_corpus = True

    src_lang: str = option(
        "", "The source's language. Only en, de, es, fr and cs (or cz) have rules of their own."
    )
    tgt_lang: str = option("", "The target's language, likewise.")
    penn: bool = option(True, "Read backticks and doubled apostrophes as quotation marks.")
    norm_quote_commas: bool = option(
        True, "Move commas and full stops inside a closing quote in en, and outside in de, es, fr."
    )
    norm_numbers: bool = option(
        True, "Turn a no-break space between digits into the language's decimal mark."
    )
    pre_replace_unicode_punct: bool = option(
        False, "First turn CJK punctuation and full-width digits into ASCII, on both sides."
    )
    post_remove_control_chars: bool = option(
        False, "Finally delete control, formatting, private and unassigned characters."
    )

    def load(self, context: Context) -> None:
        _ = self._normalizers

    def apply(self, example: Example, context: Context) -> Example:
        source, target = self._normalizers
        example.src = source(" ".join(example.src)).split(" ")
        if example.tgt is not None:
            example.tgt = target(" ".join(example.tgt)).split(" ")
        return example

    @cached_property
    def _normalizers(self) -> list[Callable[[str], str]]:
        from sacremoses import MosesPunctNormalizer  # slow to load

        return [
            MosesPunctNormalizer(
                language,
                penn=self.penn,
                norm_quote_commas=self.norm_quote_commas,
                norm_numbers=self.norm_numbers,
                pre_replace_unicode_punct=self.pre_replace_unicode_punct,
                post_remove_control_chars=self.post_remove_control_chars,
            ).normalize
            for language in (self.src_lang, self.tgt_lang)
        ]
