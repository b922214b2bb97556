"""Translate raw text.

onmt_translate -model model_best.pt -src in.ja -output out.zh
onmt_translate -model phonetic.pt -src in.en -output out.zh --phonetic_alpha 0.5 -report out.html
"""

import math
import time
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TextIO

from onmt.utils.misc import report_matrix

from onmt_ext import api
from onmt_ext.cli import Arguments, add_encoding, command
from onmt_ext.cli.stock import StrictParser, start_logging
from onmt_ext.cli.translation_options import build_translator, check_options, translation_parser
from onmt_ext.config import add_option
from onmt_ext.errors import UsageError, naming_line
from onmt_ext.log import logger, progress_bar
from onmt_ext.report.recorder import Recorder
from onmt_ext.search import Translation, Translator
from onmt_ext.text.lines import (
    STANDARD_STREAM,
    can_reread,
    count_lines,
    read_blocks,
    read_lines,
    require_equal_lengths,
)
from onmt_ext.text.output import open_output, require_distinct, require_writable
from onmt_ext.text.tokens import split_features
from onmt_ext.vocab import EOS


@command
def main(arguments: Arguments = None) -> None:
    parser = build_parser()
    options = parser.parse(arguments)
    check_options(parser, options)
    if options.tgt_file_prefix and not (options.tgt or options.tgt_prefix):
        raise UsageError("-tgt_file_prefix needs -tgt")
    if options.report and Path(options.report).resolve() == Path(options.output).resolve():
        raise UsageError("-report and -output must be two files")
    inputs = (options.src, options.tgt, options.phrase_table, options.config, *options.models)
    subwords = (options.src_subword_model, options.tgt_subword_model)
    for output in filter(None, (options.output, options.report, options.log_file)):
        require_distinct(output, *inputs, *subwords)
        require_writable(output)
    start_logging(options)
    translator = build_translator(options)
    total = _check_files(translator, options)

    start, totals, recorder = time.perf_counter(), _Totals(), Recorder()
    hidden = True if options.output == STANDARD_STREAM else None
    with (
        open_output(options.output) as output,
        progress_bar("Translating", "lines", total=total, disable=hidden) as bar,
    ):
        for sources, targets in _blocks(options):
            for _ in _translate_block(translator, sources, targets, options, output, totals):
                bar.update()
            if options.report:
                recorder.add(sources, targets if options.tgt_file_prefix else [])
            output.flush()  # whoever feeds a pipe may be waiting for the answer
    totals.report(time.perf_counter() - start if options.report_time else None)
    if options.report:
        names = ", ".join(Path(path).name for path in options.models)
        recorder.write(options.report, api.Translator(translator), names)


def build_parser() -> StrictParser:
    own = {"src", "tgt", "output", "encoding", "report", "with_score", "verbose", "report_time"}
    common = ("models", "src", "output", "beam_size", "n_best", "replace_unk", "gpu")
    parser = translation_parser("translate", __doc__, own, common)
    add_option(parser.ours, "report", help="An HTML file that shows the model's choices.")
    add_encoding(parser.ours, "-src and -tgt")
    return parser


@dataclass
class _Totals:
    lines: int = 0
    tokens: int = 0
    gold_tokens: int = 0
    gold_score: float = 0.0

    def report(self, seconds: float | None) -> None:
        if self.gold_tokens:
            perplexity = math.exp(min(-self.gold_score / self.gold_tokens, 100))
            logger.info(
                f"GOLD SCORE: {self.gold_score / self.lines:.4f}, GOLD PPL: {perplexity:.2f} "
                f"NB SENTENCES: {self.lines}"
            )
        if seconds is not None:
            logger.info(f"Total translation time (s): {seconds:.3f}")
            logger.info(f"Average translation time (ms): {1000 * seconds / max(self.lines, 1):.2f}")
            logger.info(f"Tokens per second: {self.tokens / seconds:.1f}")


def _check_files(translator: Translator, options: Namespace) -> int | None:
    """Find the faults of the input before the output is touched. Returns its number of lines."""
    if options.src == options.tgt == STANDARD_STREAM:
        raise UsageError("-src and -tgt cannot both be standard input")
    files = ((options.src, options.encoding[0]), (options.tgt, options.encoding[-1]))
    counts = {path: count_lines(path, code) for path, code in files if path and can_reread(path)}
    require_equal_lengths(counts)
    preprocessing = translator.preprocessing
    if preprocessing.n_src_feats and options.src in counts:
        for number, line in enumerate(read_lines(*files[0]), 1):
            with naming_line(number, options.src):
                if line.strip():
                    split_features(
                        line, preprocessing.n_src_feats, preprocessing.src_feats_defaults
                    )
    return counts.get(options.src)


def _blocks(options: Namespace) -> Iterator[tuple[list[str], list[str]]]:
    """The source lines as they arrive, with as many of `-tgt`, if it is given."""
    targets = read_lines(options.tgt, options.encoding[-1]) if options.tgt else iter(())
    source_count = target_count = 0
    blocks = read_blocks(options.src, options.encoding[0])
    for sources in blocks:
        matching = list(islice(targets, len(sources)))
        source_count, target_count = source_count + len(sources), target_count + len(matching)
        if options.tgt and target_count < source_count:
            break
        yield sources, matching
    if options.tgt:  # a pipe could not be counted beforehand
        source_count += sum(map(len, blocks))
        target_count += sum(1 for _ in targets)
        require_equal_lengths({options.src: source_count, options.tgt: target_count})


def _translate_block(
    translator: Translator,
    sources: list[str],
    targets: list[str],
    options: Namespace,
    output: TextIO,
    totals: _Totals,
) -> Iterator[None]:
    """Yields after each line."""
    first = totals.lines + 1
    prefixes, references = (targets, []) if options.tgt_file_prefix else ([], targets)
    golds = translator.score(zip(sources, references, strict=False), first)
    for index, translations in enumerate(translator.translate(sources, prefixes, first)):
        totals.lines += 1
        totals.tokens += len(translations[0].tokens)
        for translation in translations:
            score = f"\t{translation.score}" if options.with_score else ""
            output.write(f"{translation.text}{score}\n")
            if options.verbose:
                logger.info(f"PRED {totals.lines}: [{translation.score:.4f}] {translation.text}")
        if golds and (gold := golds[index]).source_tokens:
            totals.gold_tokens += len(gold.tokens) + 1
            totals.gold_score += gold.score
            if options.verbose:
                logger.info(f"GOLD {totals.lines}: [{gold.score:.4f}] {references[index]}")
        if options.attn_debug:
            _log_attention(totals.lines, translations[0])
        yield


def _log_attention(number: int, translation: Translation) -> None:
    for piece in translation.pieces or [translation]:
        if piece.attention is not None:
            rows = piece.attention.tolist()
            matrix = report_matrix(piece.source_tokens, [*piece.tokens, EOS], rows)
            logger.info(f"Attention of line {number}:\n{matrix}")
