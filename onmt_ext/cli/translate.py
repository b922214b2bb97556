"""Translate raw text.

onmt_translate -model model_best.pt -src in.ja -output out.zh
onmt_translate -model phonetic.pt -src in.en -output out.zh --phonetic_alpha 0.5 -report out.html

The transforms and their options are the checkpoint's, unless you give others.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path
from typing import TYPE_CHECKING

from onmt_ext.checkpoint import Checkpoint
from onmt_ext.cli import Arguments, command, importing
from onmt_ext.cli.parser import Parser
from onmt_ext.cli.translation_log import TranslationLog
from onmt_ext.compat.options import TRANSLATE
from onmt_ext.config.commands import ConfigFile
from onmt_ext.config.data import Encodings
from onmt_ext.config.logs import LogConfig
from onmt_ext.config.option import REQUIRED, option
from onmt_ext.config.translation import ModelsConfig
from onmt_ext.data.transforms.registry import transform_options
from onmt_ext.errors import UsageError, naming_line
from onmt_ext.inference.options import for_translator, translator_sections
from onmt_ext.log import logging_later_to, progress
from onmt_ext.text.lines import (
    STANDARD_STREAM,
    can_reread,
    count_parallel,
    read_blocks,
    read_lines,
    require_equal_lengths,
)
from onmt_ext.text.output import is_watched, open_output
from onmt_ext.text.overwriting import require_safe_outputs
from onmt_ext.text.tokens import split_features

if TYPE_CHECKING:
    from onmt_ext.inference.translator import Translator


@dataclass(frozen=True, kw_only=True)
class Files(Encodings, ModelsConfig):
    """Input and output"""

    src: str = option(REQUIRED, "The text to translate, or - for standard input.", common=True)
    output: str = option("pred.txt", "The translations, or - for standard output.", common=True)
    tgt: str | None = option(None, "Translations to score. The log gets their mean score.")
    with_score: bool = option(False, "Add a tab and its score to each translation.")
    report: str | None = option(None, "An HTML file that shows the model's choices.", common=True)
    verbose: bool = option(False, "Log each translation with its score.")
    report_time: bool = option(False, "Log the time that translating took.")

    def check(self) -> None:
        if not self.model:
            raise UsageError("model is required")
        if self.src == self.tgt == STANDARD_STREAM:
            raise UsageError("-src and -tgt cannot both be standard input")


def parser() -> Parser:
    return Parser(__doc__, Files, ConfigFile, LogConfig, *translator_sections(), foreign=TRANSLATE)


@command
def main(arguments: Arguments = None) -> None:
    flags = parser()
    options = flags.parse(arguments)
    files, log = Files.from_options(options), LogConfig.from_options(options)
    if files.tgt_file_prefix and not (files.tgt or options.get("tgt_prefix")):
        raise UsageError("-tgt_file_prefix needs -tgt")
    embedded = [name for name, declared in transform_options().items() if declared.type is bytes]
    inputs = [options.get(name) for name in ("src", "tgt", "phrase_table", "tm_path", *embedded)]
    inputs += [*files.model, *flags.files]
    inputs += [
        file for m in files.model for file in Checkpoint.load(m).corpus_files(Path(m).parent)
    ]
    require_safe_outputs([files.output, files.report, log.log_file], inputs)
    with importing():
        from onmt_ext.inference.translator import Translator
    with logging_later_to(log.log_file, log.log_file_level) as open_log:
        translator = Translator.load(files.model, **for_translator(options))
        total = _check_files(translator, files)
        open_log()
        _translate(translator, files, total)


def _translate(translator: "Translator", files: Files, total: int | None) -> None:
    from onmt_ext.report.recorder import Recorder

    log, recorder = TranslationLog(files.verbose, translator.config.attn_debug), Recorder()
    with (
        open_output(files.output) as output,
        progress("Translating", "lines", total, is_watched(files.output)) as advance,
    ):
        for sources, targets in _blocks(files):
            prefixes, references = (targets, []) if files.tgt_file_prefix else ([], targets)
            golds = translator.score(zip(sources, references, strict=False), log.lines + 1)
            n_bests = translator.stream(sources, prefixes, log.lines + 1, advance)
            for n_best, gold, reference in zip_longest(n_bests, golds, references):
                for translation in n_best:
                    score = f"\t{translation.score}" if files.with_score else ""
                    output.write(f"{translation.text}{score}\n")
                log.add(n_best, gold, reference)
            if files.report:
                recorder.add(sources, prefixes)
            output.flush()  # whoever feeds a pipe may be waiting for the answer
    log.finish(files.report_time)
    if files.report:
        names = ", ".join(Path(path).name for path in files.model)
        recorder.write(files.report, translator, names)


def _check_files(translator: "Translator", files: Files) -> int | None:
    """Find the faults of the input before any time is spent. Returns its number of lines."""
    sides = ((files.src, files.encoding[0]), (files.tgt or "", files.encoding[-1]))
    lasting = [file for file in sides if file[0] and can_reread(file[0])]
    total = count_parallel(lasting) if lasting else None
    preprocessing = translator.preprocessing
    if preprocessing.n_src_feats and can_reread(files.src):
        for number, line in enumerate(read_lines(*sides[0]), 1):
            with naming_line(number, files.src):
                if line.strip():
                    split_features(
                        line, preprocessing.n_src_feats, preprocessing.src_feats_defaults
                    )
    return total


def _blocks(files: Files) -> Iterator[tuple[list[str], list[str]]]:
    """The source lines as they arrive, with as many of `-tgt`, if it is given."""
    targets = read_lines(files.tgt, files.encoding[-1]) if files.tgt else iter(())
    source_count = target_count = 0
    blocks = read_blocks(files.src, files.encoding[0])
    for sources in blocks:
        matching = list(islice(targets, len(sources)))
        source_count, target_count = source_count + len(sources), target_count + len(matching)
        if files.tgt and target_count < source_count:
            break
        yield sources, matching
    if files.tgt:  # a pipe could not be counted beforehand
        source_count += sum(map(len, blocks))
        target_count += sum(1 for _ in targets)
        require_equal_lengths({files.src: source_count, files.tgt: target_count})
