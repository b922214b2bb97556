"""What a child process gets from its parent: a job, the plug-ins, and a lifeline."""

import signal
from contextlib import suppress
from multiprocessing.connection import Connection
from threading import Thread
from typing import Any

from onmt_ext import plugins
from onmt_ext.log import silence

ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


class Parcel[T]:
    """Closing it, as the parent's death does, is a SIGTERM to each child that has opened it."""

    def __init__(self, contents: T) -> None:
        import cloudpickle  # these are slow to load, and a short job needs neither
        import loky.backend

        self.context: Any = loky.backend.get_context("loky")
        # Apart, since the contents may need the plug-ins in order to be rebuilt.
        self._pickles = cloudpickle.dumps(plugins.registered), cloudpickle.dumps(contents)
        self._lifeline: Connection
        self._lifeline, self._parents_end = self.context.Pipe(duplex=False)

    def __getstate__(self) -> dict[str, Any]:
        return {"_pickles": self._pickles, "_lifeline": self._lifeline}

    def close(self) -> None:
        self._parents_end.close()

    def open(self) -> T:
        """In the child."""
        import cloudpickle

        Thread(target=self._watch, daemon=True).start()
        plugins.registered.update(cloudpickle.loads(self._pickles[0]))
        return cloudpickle.loads(self._pickles[1])

    def open_as_worker(self) -> T:
        """In a child that says nothing, and leaves Ctrl-C for its parent to answer."""
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        silence()
        return self.open()

    def _watch(self) -> None:
        with suppress(EOFError, OSError):
            self._lifeline.recv_bytes()
        signal.raise_signal(signal.SIGTERM)
