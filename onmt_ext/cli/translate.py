"""Translate raw text.

onmt_translate -model model_best.pt -src in.ja -output out.zh
onmt_translate -model phonetic.pt -src in.en -output out.zh --phonetic_alpha 0.5 -report out.html
"""

from argparse import Namespace
from collections.abc import Iterator
from itertools import islice, zip_longest
from pathlib import Path

from onmt_ext import api
from onmt_ext.cli import Arguments, add_encoding, command
from onmt_ext.cli.stock import StrictParser
from onmt_ext.cli.translation_log import TranslationLog
from onmt_ext.cli.translation_options import build_translator, translation_parser
from onmt_ext.config import add_option
from onmt_ext.errors import UsageError, naming_line
from onmt_ext.log import progress, start_logging
from onmt_ext.report.recorder import Recorder
from onmt_ext.search import Translator
from onmt_ext.text.lines import (
    STANDARD_STREAM,
    can_reread,
    count_parallel,
    read_blocks,
    read_lines,
    require_equal_lengths,
)
from onmt_ext.text.output import is_watched, open_output, require_distinct, require_writable
from onmt_ext.text.tokens import split_features


@command
def main(arguments: Arguments = None) -> None:
    parser = build_parser()
    options = parser.parse(arguments)
    if options.tgt_file_prefix and not (options.tgt or options.tgt_prefix):
        raise UsageError("-tgt_file_prefix needs -tgt")
    if options.report and Path(options.report).resolve() == Path(options.output).resolve():
        raise UsageError("-report and -output must be two files")
    inputs = (options.src, options.tgt, options.phrase_table, options.config, *options.models)
    subwords = (options.src_subword_model, options.tgt_subword_model)
    for output in filter(None, (options.output, options.report, options.log_file)):
        require_distinct(output, *inputs, *subwords)
        require_writable(output)
    start_logging(options.log_file, options.log_file_level)
    translator = build_translator(parser, options)
    total = _check_files(translator, options)

    log, recorder = TranslationLog(options.verbose, options.attn_debug), Recorder()
    with (
        open_output(options.output) as output,
        progress("Translating", "lines", total, is_watched(options.output)) as advance,
    ):
        for sources, targets in _blocks(options):
            prefixes, references = (targets, []) if options.tgt_file_prefix else ([], targets)
            golds = translator.score(zip(sources, references, strict=False), log.lines + 1)
            n_bests = translator.translate(sources, prefixes, log.lines + 1, advance)
            for n_best, gold, reference in zip_longest(n_bests, golds, references):
                for translation in n_best:
                    score = f"\t{translation.score}" if options.with_score else ""
                    output.write(f"{translation.text}{score}\n")
                log.add(n_best, gold, reference)
            if options.report:
                recorder.add(sources, prefixes)
            output.flush()  # whoever feeds a pipe may be waiting for the answer
    log.finish(options.report_time)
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


def _check_files(translator: Translator, options: Namespace) -> int | None:
    """Find the faults of the input before the output is touched. Returns its number of lines."""
    if options.src == options.tgt == STANDARD_STREAM:
        raise UsageError("-src and -tgt cannot both be standard input")
    files = ((options.src, options.encoding[0]), (options.tgt, options.encoding[-1]))
    lasting = [file for file in files if file[0] and can_reread(file[0])]
    total = count_parallel(lasting) if lasting else None
    preprocessing = translator.preprocessing
    if preprocessing.n_src_feats and can_reread(options.src):
        for number, line in enumerate(read_lines(*files[0]), 1):
            with naming_line(number, options.src):
                if line.strip():
                    split_features(
                        line, preprocessing.n_src_feats, preprocessing.src_feats_defaults
                    )
    return total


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
