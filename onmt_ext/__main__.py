"""`python -m onmt_ext NAME`: our command, even if stock's script is the one on PATH."""

import sys
from importlib import import_module

from onmt_ext.cli import versions

COMMANDS = {
    "annotate": "onmt_ext.cli.annotate",
    "average_models": "onmt_ext.cli.average_models",
    "build_vocab": "onmt_ext.cli.build_vocab",
    "evaluate": "onmt_ext.cli.evaluate",
    "experiment": "onmt_ext.cli.experiment",
    "prepare": "data_prep.cli",
    "recipes": "onmt_ext.cli.recipes",
    "release_model": "onmt_ext.cli.release_model",
    "server": "onmt_ext.cli.server",
    "train": "onmt_ext.cli.train",
    "translate": "onmt_ext.cli.translate",
}

if __name__ == "__main__":
    name = sys.argv[1].removeprefix("onmt_") if len(sys.argv) > 1 else ""
    if name in ("-version", "--version"):
        print(versions())
        sys.exit()
    if name not in COMMANDS:
        print(f"usage: python -m onmt_ext {{{','.join(COMMANDS)}}} ...")
        sys.exit(0 if name in ("-h", "--help") else 2)
    import_module(COMMANDS[name]).main(sys.argv[2:])
