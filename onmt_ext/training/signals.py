"""SIGINT and SIGTERM as a request to stop, so that the step in hand is finished and saved."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class StopRequest:
    def __init__(self, on_request: Callable[[], None] = lambda: None) -> None:
        self.made = False
        self._on_request = on_request
        self._at_once = False

    @contextmanager
    def listening(self) -> Iterator[None]:
        numbers = (signal.SIGINT, signal.SIGTERM)
        previous = {number: signal.signal(number, self._receive) for number in numbers}
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)

    @contextmanager
    def interrupting(self) -> Iterator[None]:
        """Raise KeyboardInterrupt instead, for long work that changes nothing."""
        self._at_once = True
        try:
            if self.made:
                raise KeyboardInterrupt
            yield
        finally:
            self._at_once = False

    def _receive(self, *_: object) -> None:
        self.made = True
        self._on_request()
        if self._at_once:
            self._at_once = False
            raise KeyboardInterrupt
