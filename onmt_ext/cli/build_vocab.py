"""Count a corpus's vocabulary into files.

onmt_build_vocab -config recipes/ja-zh-radical.yaml
"""

from onmt_ext.cli import Arguments, command
from onmt_ext.cli.parser import Parser
from onmt_ext.compat.options import BUILD_VOCAB
from onmt_ext.config.commands import ConfigFile
from onmt_ext.config.data import CountingConfig, VocabConfig
from onmt_ext.config.logs import LogConfig
from onmt_ext.data.corpora import Corpora
from onmt_ext.data.corpus import TokenisedCorpus
from onmt_ext.data.loader import CorpusLoader
from onmt_ext.data.vocabularies import count_tokens, origins
from onmt_ext.data.vocabulary_files import write_counts
from onmt_ext.errors import UsageError
from onmt_ext.log import logging_later_to
from onmt_ext.text.overwriting import require_safe_outputs
from onmt_ext.training.job import input_files, training_sections


def parser() -> Parser:
    """One file serves this command and training."""
    return Parser(__doc__, ConfigFile, CountingConfig, *training_sections(), foreign=BUILD_VOCAB)


@command
def main(arguments: Arguments = None) -> None:
    flags = parser()
    options = flags.parse(arguments)
    counting, config = CountingConfig.from_options(options), VocabConfig.from_options(options)
    corpora, log = Corpora.from_options(options), LogConfig.from_options(options)
    sources = origins(corpora.training, config)
    require_safe_outputs([*sources, log.log_file], [*input_files(options, corpora), *flags.files])
    for path in sources:
        if path.exists() and not counting.overwrite:
            raise UsageError(f"{path} exists; pass -overwrite to replace it")
    with logging_later_to(log.log_file, log.log_file_level) as open_log:
        loader = CorpusLoader(max_pairs=max(counting.n_sample, 0))
        corpus = TokenisedCorpus(corpora.training, loader)
        open_log()
        for path, counts in count_tokens(corpus, config).items():
            write_counts(path, counts, sources[path]())
