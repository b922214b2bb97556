"""What no command may write over: its inputs, its other outputs, a checkpoint or a corpus."""

import zipfile
from collections.abc import Iterable
from pathlib import Path

from onmt_ext.errors import UsageError
from onmt_ext.text.corpus_folder import is_in_corpus
from onmt_ext.text.lines import STANDARD_STREAM
from onmt_ext.text.output import regular_file, require_writable

Paths = Iterable[str | Path | None]  # one that was not given is None or empty


def require_safe_outputs(outputs: Paths, inputs: Paths = ()) -> None:
    """Call it before any work, so that a refusal costs nothing and changes nothing."""
    read = {regular_file(path, descriptor=0) for path in inputs if path}
    taken: set[object] = set()
    for output in filter(None, outputs):
        require_writable(output)
        file, path = regular_file(output, descriptor=1), Path(output).resolve()
        if file is None and output != STANDARD_STREAM and path.exists():  # a pipe or a device
            continue
        if (file or path) in taken:
            raise UsageError(f"{output} is named for two outputs, which must be two files")
        taken.add(file or path)
        if file is not None and file in read:
            raise UsageError(f"the output {output} is also an input")
        if file is not None and output != STANDARD_STREAM:
            if _is_checkpoint(path):
                raise UsageError(f"the output {output} is a checkpoint; name another, or delete it")
            if is_in_corpus(Path(output)) or is_in_corpus(path):
                raise UsageError(f"the output {output} is part of a corpus; name another file")


def _is_checkpoint(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return any(name.endswith("/data.pkl") for name in archive.namelist())
    except (zipfile.BadZipFile, OSError):
        return False
