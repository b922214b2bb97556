"""Train a model from parallel text.

onmt_train -config recipes/ja-zh-radical.yaml
"""

from argparse import Namespace
from functools import partial

from onmt_ext.checkpoint import Checkpoint
from onmt_ext.cli import Arguments, command
from onmt_ext.cli.corpora import read_corpora, start_training_log
from onmt_ext.cli.training_checks import check, inherit, resolve_shorthands
from onmt_ext.cli.training_options import training_parser
from onmt_ext.errors import UsageError
from onmt_ext.log import silence
from onmt_ext.training.launch import LaunchConfig, launch
from onmt_ext.training.run import train
from onmt_ext.training.team import Team


@command
def main(arguments: Arguments = None) -> None:
    options = training_parser("train", __doc__).parse(arguments)
    if not launch(partial(_train, options), LaunchConfig.from_options(options)):
        raise KeyboardInterrupt


def _train(options: Namespace, team: Team) -> bool:
    """In each of the run's processes."""
    parser = training_parser("train", __doc__)
    if team.leads:
        start_training_log(options)
    else:
        silence()
    resolve_shorthands(parser, options)
    start = Checkpoint.load(options.train_from) if options.train_from else None
    if start is not None:
        inherit(parser, options, start)
    check(parser, options)

    corpora, valid = read_corpora(options)
    validates = options.early_stopping or options.decay_method == "plateau"
    if validates and valid is None:
        raise UsageError("early_stopping and decay_method: plateau need a corpus named valid")
    # From here on these are the model's options, as stock reads them in a checkpoint.
    options.n_src_feats = corpora[0].preprocessing.feature_count
    if start is not None and options.n_src_feats != len(start.vocabs.features):
        raise UsageError(
            f"{options.train_from} has {len(start.vocabs.features)} source features, "
            f"but this configuration gives {options.n_src_feats}"
        )
    return train(options, corpora, valid, start, team)
