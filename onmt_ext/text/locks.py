"""One process at a time may write a run, a corpus folder or an experiment."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from onmt_ext.errors import UsageError
from onmt_ext.text.output import folders_for, require_writable


@contextmanager
def exclusively(lock_path: Path, refusal: str) -> Iterator[None]:
    """The lock ends with the process. If nothing else is written, it leaves no trace."""
    import filelock  # slow to load

    require_writable(lock_path)
    with folders_for(lock_path):
        lock = filelock.FileLock(lock_path, blocking=False)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise UsageError(refusal) from None
        except (OSError, NotImplementedError):  # some clusters' file systems have no locks
            pass
        try:
            yield
        finally:
            with suppress(OSError):  # Windows deletes it on release, and not before
                lock_path.unlink()
            lock.release()
