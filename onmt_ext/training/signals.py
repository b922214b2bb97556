"""Signals as a request to stop, so that the step in hand is finished and saved."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from onmt_ext.processes.signals import stop_signals


class Interrupted(KeyboardInterrupt):
    """Unlike any other interruption, it never comes while weights are changing."""


class StopRequest:
    def __init__(self, owns_signals: bool) -> None:
        """As a library we do not own them, and no request is ever made."""
        self.made = False
        self._signals = stop_signals() if owns_signals else ()
        self._at_once = False

    @contextmanager
    def listening(self, on_request: Callable[[], None] = lambda: None) -> Iterator[None]:
        def receive(*_: object) -> None:
            self.made = True
            on_request()
            if self._at_once:
                self._at_once = False
                raise Interrupted

        previous = {number: signal.signal(number, receive) for number in self._signals}
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)

    @contextmanager
    def interrupting(self) -> Iterator[None]:
        """Raise `Interrupted` instead, for long work that changes nothing."""
        self._at_once = True
        try:
            if self.made:
                raise Interrupted
            yield
        finally:
            self._at_once = False
