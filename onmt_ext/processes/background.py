"""One long job in another process, while this one goes on."""

from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from pickle import PicklingError

from onmt_ext.errors import UsageError
from onmt_ext.processes.parcel import ONE_THREAD, Parcel


class Background[T]:
    """If the other process cannot do the job, `result` does it here, where a fault is reported."""

    def __init__(self, job: Callable[[], T]) -> None:
        self._job, self._process = job, None
        with suppress(PicklingError, TypeError):  # a plug-in holds something that cannot be copied
            self._parcel = Parcel(job)
            self._results, sender = self._parcel.context.Pipe(duplex=False)
            self._process = self._parcel.context.Process(
                target=_run, args=(self._parcel, sender), daemon=True, env=ONE_THREAD
            )
        if self._process is not None:
            self._process.start()
            sender.close()

    def result(self) -> T:
        with suppress(EOFError, OSError):
            if self._process is not None:
                return self._results.recv()
        return self._job()

    def cancel(self) -> None:
        if self._process is not None:
            self._process.terminate()
            self._process.join()
            self._results.close()
            self._parcel.close()


def _run(parcel: Parcel[Callable[[], object]], sender: Connection) -> None:
    with suppress(UsageError, OSError):
        sender.send(parcel.open_as_worker()())
