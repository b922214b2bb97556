"""A fingerprint in a file, beside the result that it describes."""

import json
from pathlib import Path

from onmt_ext.data.fingerprint import Fingerprint
from onmt_ext.text.output import write_lines


def write_record(path: Path, fingerprint: Fingerprint) -> None:
    write_lines(path, [json.dumps(fingerprint.sections, indent=1, ensure_ascii=False)])


def read_record(path: Path) -> Fingerprint | None:
    """None if it is missing or damaged, since the result can always be made again."""
    try:
        sections = json.loads(path.read_bytes()).items()
        return Fingerprint({k: {n: str(v) for n, v in parts.items()} for k, parts in sections})
    except (OSError, ValueError, AttributeError):
        return None
