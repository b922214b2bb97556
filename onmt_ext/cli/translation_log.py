"""What `onmt_translate` logs of each line and of the whole, in OpenNMT-py's words."""

import math
import time
from dataclasses import dataclass, field

from onmt_ext.inference.translation import Translation
from onmt_ext.log import logger
from onmt_ext.text.tokens import EOS


@dataclass
class TranslationLog:
    verbose: bool
    attn_debug: bool
    lines: int = 0
    tokens: int = 0
    gold_tokens: int = 0
    gold_score: float = 0.0
    began: float = field(default_factory=time.perf_counter)

    def add(
        self, n_best: list[Translation], gold: Translation | None, reference: str | None
    ) -> None:
        """One line. `gold` is its `reference` as the model scores it."""
        self.lines += 1
        self.tokens += len(n_best[0].tokens)
        for translation in n_best if self.verbose else ():
            logger.info(f"PRED {self.lines}: [{translation.score:.4f}] {translation.text}")
        if gold is not None and gold.source_tokens:
            self.gold_tokens += len(gold.tokens) + 1
            self.gold_score += gold.score
            if self.verbose:
                logger.info(f"GOLD {self.lines}: [{gold.score:.4f}] {reference}")
        if self.attn_debug:
            self._log_attention(n_best[0])

    def finish(self, report_time: bool) -> None:
        if self.gold_tokens:
            perplexity = math.exp(min(-self.gold_score / self.gold_tokens, 100))
            logger.info(
                f"GOLD SCORE: {self.gold_score / self.lines:.4f}, GOLD PPL: {perplexity:.2f} "
                f"NB SENTENCES: {self.lines}"
            )
        if report_time:
            seconds = time.perf_counter() - self.began
            logger.info(f"Total translation time (s): {seconds:.3f}")
            logger.info(f"Average translation time (ms): {1000 * seconds / max(self.lines, 1):.2f}")
            logger.info(f"Tokens per second: {self.tokens / seconds:.1f}")

    def _log_attention(self, translation: Translation) -> None:
        for piece in translation.pieces or [translation]:
            if piece.attention is not None:
                table = [["", *piece.source_tokens]]
                for token, row in zip([*piece.tokens, EOS], piece.attention.tolist(), strict=False):
                    table.append([token, *(f"{weight:.7f}" for weight in row)])
                matrix = "\n".join(" ".join(f"{cell:>10.10}" for cell in row) for row in table)
                logger.info(f"Attention of line {self.lines}:\n{matrix}")
