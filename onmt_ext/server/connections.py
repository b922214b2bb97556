"""No client holds a connection by saying nothing, and none loses its answer to a shutdown."""

import asyncio
import errno
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from aiohttp import web

from onmt_ext.log import logger

_TICK = 0.1  # seconds
_CROWD = 512  # connections, which is half of the descriptors that a process usually has
_PATIENCE_IN_A_CROWD = 1.0  # seconds
_PATIENCE_AT_SHUTDOWN = 5.0
_GRACE = 600  # seconds that accepted work has, after a signal


class Connections:
    def __init__(self, read_timeout: float) -> None:
        self.is_closing = False
        self._read_timeout = read_timeout
        self._waiting_since: dict[object, float] = {}  # for a whole request
        self._requests: set[object] = set()  # those with a request in hand, perhaps half read
        self._working: set[object] = set()  # those that wait for us
        self._last_shortage = -_GRACE * 1.0

    @contextmanager
    def handling(self, request: web.Request) -> Iterator[None]:
        with self._among(self._requests, request):
            yield

    @contextmanager
    def working(self, request: web.Request) -> Iterator[None]:
        with self._among(self._working, request):
            yield

    async def watch(self, server: web.Server) -> None:
        """Cut off each client that is slow to send its request, or to take its answer."""
        while True:
            await asyncio.sleep(_TICK)
            now, since = time.monotonic(), self._waiting_since
            waiting = [c for c in server.connections if c not in self._working]
            self._waiting_since = {c: since.get(c, now) for c in waiting}
            patience = self._read_timeout + _PATIENCE_IN_A_CROWD  # so that a 408 can come first
            if len(waiting) > _CROWD or now - self._last_shortage < 2 * _PATIENCE_IN_A_CROWD:
                patience = _PATIENCE_IN_A_CROWD
            for connection in waiting:
                if now - self._waiting_since[connection] > patience and connection.transport:
                    connection.transport.abort()

    async def drain(self) -> None:
        """Wait for the requests in hand. aiohttp's own shutdown stops reading their bodies."""
        self.is_closing, began = True, time.monotonic()
        await asyncio.sleep(0)
        while self._requests:
            if time.monotonic() - began > (_GRACE if self._working else _PATIENCE_AT_SHUTDOWN):
                return
            await asyncio.sleep(_TICK / 10)

    def on_error(self, loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        """asyncio would log a traceback for each client that it has no descriptor for."""
        if getattr(context.get("exception"), "errno", None) not in (errno.EMFILE, errno.ENFILE):
            loop.default_exception_handler(context)
            return
        if time.monotonic() - self._last_shortage > 60:
            logger.warning("There are too many connections, so idle ones are being closed")
        self._last_shortage = time.monotonic()

    @contextmanager
    def _among(self, members: set[object], request: web.Request) -> Iterator[None]:
        members.add(connection := request.protocol)
        self._waiting_since.pop(connection, None)
        try:
            yield
        finally:
            members.discard(connection)
            self._waiting_since.pop(connection, None)
