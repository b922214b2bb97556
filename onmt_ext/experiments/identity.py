"""What a model is known by: all that it was made from, and none of the names of its files."""

import hashlib
import json
from collections.abc import Collection

from onmt_ext.data.fingerprint import Fingerprint, file_digest
from onmt_ext.data.vocabulary_files import counted_from
from onmt_ext.training.job import Job


def model_fingerprint(job: Job) -> Fingerprint:
    """The job's, with the files that a run may swap between one start and the next."""
    vocab, start = job.config.vocab, job.config.run.train_from
    files = {"train_from": file_digest(start) if start else "nothing"}
    # Even one that we counted may be of a sample. Training adds any that features lack.
    for name, path in (("source", vocab.source_path), ("target", vocab.target_path)):
        files[f"the {name} vocabulary"] = file_digest(path) if path.is_file() else "counted"
    for number, path in enumerate(vocab.feature_paths(job.corpora.feature_count), 1):
        is_given = path.is_file() and (vocab.reuse_vocab or counted_from(path) is None)
        files[f"the vocabulary of feature {number}"] = file_digest(path) if is_given else "counted"
    return job.fingerprint | Fingerprint.of_values("start", files)


def short_digest(fingerprint: Fingerprint, by_seed: Collection[str]) -> str:
    """The same for each of a model's seeds. `by_seed` are the options that take the seed."""
    parts = (name for section in fingerprint.sections.values() for name in section)
    lasting = fingerprint.without(*(name for name in parts if name.split(" ")[0] in by_seed))
    return hashlib.sha256(json.dumps(lasting.sections, sort_keys=True).encode()).hexdigest()[:12]
