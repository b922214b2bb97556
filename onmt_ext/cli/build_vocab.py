"""Count a corpus's vocabulary into files: onmt_build_vocab -config recipes/ja-zh-radical.yaml"""

from onmt.utils.logging import init_logger

from onmt_ext.cli import Arguments, add_option, command
from onmt_ext.cli.training_options import SUPPORTED, read_corpora, training_parser
from onmt_ext.errors import UsageError
from onmt_ext.training.corpus import TokenisedCorpus
from onmt_ext.training.vocabularies import VocabConfig, count_tokens, write_counts


@command
def main(arguments: Arguments = None) -> None:
    parser = training_parser("build_vocab", __doc__)
    add_option(parser, "n_sample", type=int, default=-1, help="Pairs to read; -1 is all of them.")
    add_option(parser, "num_threads", type=int, default=1, help="Has no effect.")
    options = parser.parse(arguments, SUPPORTED | {"n_sample"})
    init_logger(options.log_file, int(options.log_file_level))
    config = VocabConfig.from_options(options)
    corpora, _ = read_corpora(options)

    features = config.feature_paths(corpora[0].preprocessing.feature_count)
    for path in (config.source_path, config.target_path, *features):
        if path.exists() and not options.overwrite:
            raise UsageError(f"{path} exists; pass -overwrite to replace it")
    corpus = TokenisedCorpus(corpora, options.n_sample if options.n_sample > 0 else None)
    for path, counts in count_tokens(corpus, config).items():
        write_counts(path, counts)
