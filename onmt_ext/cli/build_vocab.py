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
from onmt_ext.data.vocabularies import count_tokens, write_counts
from onmt_ext.errors import UsageError
from onmt_ext.log import logging_to
from onmt_ext.text.output import require_distinct, require_writable
from onmt_ext.training.job import require_own_log, training_sections


def parser() -> Parser:
    """One file serves this command and training."""
    return Parser(__doc__, ConfigFile, CountingConfig, *training_sections(), foreign=BUILD_VOCAB)


@command
def main(arguments: Arguments = None) -> None:
    flags = parser()
    options = flags.parse(arguments)
    counting, config = CountingConfig.from_options(options), VocabConfig.from_options(options)
    corpora, log = Corpora.from_options(options), LogConfig.from_options(options)
    require_own_log(options, corpora, flags.files)
    features = config.feature_paths(corpora.feature_count)
    for path in (config.source_path, config.target_path, *features):
        if path.exists() and not counting.overwrite:
            raise UsageError(f"{path} exists; pass -overwrite to replace it")
        require_distinct(path, *corpora.paths)
        require_writable(path)
    with logging_to(log.log_file, log.log_file_level):
        loader = CorpusLoader(max_pairs=max(counting.n_sample, 0))
        for path, counts in count_tokens(TokenisedCorpus(corpora.training, loader), config).items():
            write_counts(path, counts)
