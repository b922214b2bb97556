"""Count a corpus's vocabulary into files.

onmt_build_vocab -config recipes/ja-zh-radical.yaml
"""

from onmt_ext.cli import Arguments, command
from onmt_ext.cli.corpora import read_corpora, start_training_log
from onmt_ext.cli.training_options import training_parser
from onmt_ext.errors import UsageError
from onmt_ext.text.output import require_distinct, require_writable
from onmt_ext.training.corpus import TokenisedCorpus
from onmt_ext.training.reading import Reading
from onmt_ext.training.vocabularies import VocabConfig, count_tokens, write_counts


@command
def main(arguments: Arguments = None) -> None:
    options = training_parser("build_vocab", __doc__).parse(arguments)
    start_training_log(options)
    config = VocabConfig.from_options(options)
    corpora, _ = read_corpora(options)

    features = config.feature_paths(corpora[0].preprocessing.feature_count)
    for path in (config.source_path, config.target_path, *features):
        if path.exists() and not options.overwrite:
            raise UsageError(f"{path} exists; pass -overwrite to replace it")
        require_distinct(path, *(file for c in corpora for file in (c.path_src, c.path_tgt)))
        require_writable(path)
    corpus = TokenisedCorpus(corpora, Reading(max_pairs=max(options.n_sample, 0)))
    for path, counts in count_tokens(corpus, config).items():
        write_counts(path, counts)
