"""Runs a corpus's transforms on lines, and undoes them on translations."""

import ast
from argparse import Namespace
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from onmt.transforms import Transform

from onmt_ext.errors import UsageError
from onmt_ext.preprocessing.config import SUBWORDS, Preprocessing
from onmt_ext.preprocessing.stock import CORPUS, transform_class, transform_defaults
from onmt_ext.text.tokens import escape, split_features
from onmt_ext.transforms import ANNOTATORS, Example
from onmt_ext.vocab import EOS, Vocabularies

MAX_TOKENS = 4096  # in one sentence, on either side

_DROPPED_BY = {"filtertoolong": "too long", "docify": "by merging into documents"}
_LITERAL_EOS = escape(EOS)


class Pipeline:
    def __init__(
        self, config: Preprocessing, training: bool = False, vocabs: Vocabularies | None = None
    ) -> None:
        """`training` switches on sampling and noise, some of which draws tokens from `vocabs`."""
        self.config = config
        self.training = training
        self.dropped: Counter[str] = Counter()  # pairs, by reason
        stock_vocabs = vocabs and {"src": vocabs.source, "tgt": vocabs.target}
        self._transforms: list[tuple[str, Transform]] = []
        options = _options(config, training)
        with TemporaryDirectory() as folder:
            _unpack_files(options, Path(folder))
            for name in _steps(config):
                with _reporting(name):
                    transform = transform_class(name)(options)
                    transform.warm_up(stock_vocabs)
                self._transforms.append((name, transform))

    def __call__(self, source: str, target: str | None = None) -> Example:
        """One line, or one pair, through transforms that drop none."""
        return self.apply([self.parse(source, target)])[0]

    def parse(self, source: str, target: str | None = None) -> Example:
        """An example as the first transform takes it."""
        example: Example = {"src": source.split(" "), "tgt": None, "cid": CORPUS}
        if count := self.config.n_src_feats:
            defaults = self.config.src_feats_defaults
            example["src"], example["src_feats"] = split_features(source, count, defaults)
        if target is not None:
            example["tgt"] = target.split(" ")
        if "docify" in self.config.transforms:
            example |= {"cid_line_number": 0, "src_original": [], "tgt_original": []}
        return example

    def apply(self, examples: list[Example]) -> list[Example]:
        for name, transform in self._transforms:
            if name in SUBWORDS:
                for example in examples:
                    example["src_original"] = example["src"]  # for inferfeats
            batch = [(example, transform, CORPUS) for example in examples]
            with _reporting(name):
                batch = transform.batch_apply(batch, is_train=self.training, corpus_name=CORPUS)
            if len(batch) < len(examples):
                self.dropped[_DROPPED_BY.get(name, f"by {name}")] += len(examples) - len(batch)
            examples = [example for example, *_ in batch]
        for example in examples:
            if any(len(values) != len(example["src"]) for values in example.get("src_feats", ())):
                raise UsageError(
                    "the transforms part the source's tokens from their inline features; put "
                    "inferfeats after a subword transform, and use none that adds or drops tokens"
                )
            if example["tgt"] and EOS in example["tgt"]:  # it would teach the model to stop there
                example["tgt"] = [_LITERAL_EOS if t == EOS else t for t in example["tgt"]]
        return examples

    def detokenise(self, tokens: list[str]) -> str:
        """The text of a translation."""
        text = " ".join(tokens)
        if self.config.tgt_segmenter == "space":
            text = text.replace(_LITERAL_EOS, EOS)
        for _, transform in reversed(self._transforms):
            text = transform.apply_reverse(text)
        return text


def special_tokens(configs: Iterable[Preprocessing]) -> tuple[list[str], list[str]]:
    """Tokens that the transforms need in the source vocabulary, and in the target's."""
    pairs = [
        transform_class(name).get_specials(_options(config))
        for config in configs
        for name in config.transforms
    ]
    source, target = ({token for pair in pairs for token in pair[side] if token} for side in (0, 1))
    return sorted(source), sorted(target)


def _steps(config: Preprocessing) -> list[str]:
    names = [name for name in config.transforms if name not in ANNOTATORS]
    if not config.has_subwords:  # `segment` carries features over to its pieces
        names = [name for name in names if name != "inferfeats"]
    if "segment" not in names:  # tokens are what lies between spaces, which is its default too
        leading = [name in ("nfkc", "normalize") for name in names]
        names.insert([*leading, False].index(False), "segment")
    # Labels are of the final tokens, after any subwords, affixes and noise.
    return names + [name for name in config.transforms if name in ANNOTATORS]


def _options(config: Preprocessing, training: bool = True) -> Namespace:
    """What stock's transforms expect of the command's options."""
    options = transform_defaults() | dict(config.settings) | vars(config)
    for side in ("src", "tgt"):
        if isinstance(default := options[f"{side}_onmttok_kwargs"], str):
            options[f"{side}_onmttok_kwargs"] = ast.literal_eval(default)
        # With stock's default nbest of 1, onmt_tokenize samples, which leaves a line uncut if the
        # SentencePiece model is of words or characters.
        is_default = (options[f"{side}_subword_nbest"], options[f"{side}_subword_alpha"]) == (1, 0)
        if is_default or not training:
            options |= {f"{side}_subword_alpha": 0, f"{side}_subword_nbest": 0}
    data = {CORPUS: {"transforms": config.transforms, **config.settings}}
    return Namespace(**options | {"data": data, "seed": -1, "has_subwords": config.has_subwords})


def _unpack_files(options: Namespace, folder: Path) -> None:
    """Stock reads subword models from files."""
    for index, (name, contents) in enumerate(options.files.items()):
        (path := folder / str(index)).write_bytes(contents.encode("latin-1"))
        setattr(options, name, str(path))
    if options.share_vocab:
        options.tgt_subword_model = options.tgt_subword_model or options.src_subword_model
    for side in ("src", "tgt"):
        used = {*options.transforms, getattr(options, f"{side}_subword_type")}
        if (kinds := used & {"sentencepiece", "bpe"}) and not getattr(
            options, f"{side}_subword_model"
        ):
            raise UsageError(f"{min(kinds)} needs {side}_subword_model")


@contextmanager
def _reporting(name: str) -> Iterator[None]:
    """Stock's transforms report a bad option or file with whatever exception comes of it."""
    try:
        yield
    except UsageError:
        raise
    except (Exception, SystemExit) as error:  # subword-nmt exits
        raise UsageError(f"the transform {name} failed: {type(error).__name__}: {error}") from None
