"""Which languages and splits of a folder an experiment uses."""

import re
from collections.abc import Sequence
from pathlib import Path

from onmt_ext.errors import UsageError
from onmt_ext.evaluation.languages import is_chinese
from onmt_ext.log import logger
from onmt_ext.text.corpus_folder import DEV, TRAIN, CorpusFolder

MEAN = "mean"  # stands for a split, if there are several

_HINT = "onmt_prepare makes a corpus folder"


def find_corpus(path: Path, sources: Sequence[str], target: str | None) -> CorpusFolder:
    names = (re.fullmatch(rf"{TRAIN}\.([\w@-]+?)(\.gz)?", file.name) for file in path.glob("*"))
    present = {name[1] for name in names if name}
    return CorpusFolder(path, choose_languages(path, present, sources, target))


def choose_languages(
    path: Path, present: set[str], sources: Sequence[str], target: str | None
) -> tuple[str, str]:
    """Unless it is named, the target is Chinese, or else the one other language."""
    if target is not None and [*sources] == [target]:
        raise UsageError(f"{target} is both the source and the target")
    found = [source for source in sources if source in present and source != target]
    if not found:
        raise UsageError(f"{path} has no {' or '.join(f'{TRAIN}.{s}' for s in sources)}; {_HINT}")
    if len(found) > 1:
        raise UsageError(f"{path} has several source languages; choose with -src_lang")
    others = sorted(present - {*found})
    if target is None:
        others = ["zh"] if "zh" in others else [*filter(is_chinese, others)] or others
    else:
        others = [target] * (target in others)
    if not others:
        wanted = f"{TRAIN}.{target}" if target else f"translation of {TRAIN}.{found[0]}"
        raise UsageError(f"{path} has no {wanted}; {_HINT}")
    if len(others) > 1:
        raise UsageError(f"{path} has the languages {', '.join(others)}; choose with -tgt_lang")
    return found[0], others[0]


def scored_splits(corpus: CorpusFolder, named: Sequence[str]) -> Sequence[str]:
    splits = named or [name for name in corpus.splits() if name not in (TRAIN, DEV)] or ["test"]
    for split in splits:
        for file in corpus.files(split):
            if not file.exists():
                raise UsageError(f"{file} is missing; {_HINT}")
    if not named:
        _report_unscored(corpus)
    if MEAN in splits and len(splits) > 1:
        raise UsageError(f"{MEAN} stands for the mean of the splits, so give that split a new name")
    return splits


def _report_unscored(corpus: CorpusFolder) -> None:
    stems = {file.name.partition(".")[0] for file in corpus.path.glob("*")} - {*corpus.splits()}
    if others := [s for s in sorted(stems) if all(map(Path.exists, corpus.files(s)))]:
        logger.info(f"Not scored, unless the experiment's splits name them: {', '.join(others)}")
