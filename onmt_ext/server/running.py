"""The server's life: it listens until it is told to stop, and then answers what it has accepted."""

import asyncio
import logging
import signal
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

from aiohttp import web

from onmt_ext.config.server import ServerConfig
from onmt_ext.log import logger
from onmt_ext.processes.signals import stop_signals
from onmt_ext.server.app import build_app
from onmt_ext.server.connections import Connections
from onmt_ext.server.models import ServedModel

_LAST_WRITES = 1  # seconds, for the answers that are on their way

# What aiohttp logs is a client's broken HTTP. The routes log their own failures.
_UNHEARD = logging.Logger("aiohttp", logging.CRITICAL)


def serve(models: Mapping[int, ServedModel], config: ServerConfig) -> None:
    async def until_told() -> None:
        loop, told = asyncio.get_running_loop(), asyncio.Event()

        def stop(number: int, _: object) -> None:
            signal.signal(number, signal.SIG_DFL)  # a second one does not wait
            loop.call_soon_threadsafe(told.set)

        for number in stop_signals():
            signal.signal(number, stop)
        async with listening(models, config) as port:
            host = f"[{config.ip}]" if ":" in config.ip else config.ip
            logger.info(f"Serving http://{host}:{port}")
            await told.wait()

    asyncio.run(until_told())


@asynccontextmanager
async def listening(models: Mapping[int, ServedModel], config: ServerConfig) -> AsyncIterator[int]:
    """Gives the port."""
    connections = Connections(config.read_timeout)
    asyncio.get_running_loop().set_exception_handler(connections.on_error)
    runner = web.AppRunner(
        build_app(models, config, connections),
        logger=_UNHEARD,
        access_log=logger if config.debug else None,
        handler_cancellation=True,
        shutdown_timeout=_LAST_WRITES,
    )
    await runner.setup()
    assert runner.server is not None
    watch = asyncio.create_task(connections.watch(runner.server))
    try:
        await (site := web.TCPSite(runner, config.ip, config.port, backlog=1024)).start()
        yield runner.addresses[0][1]
        await site.stop()
        await connections.drain()
    finally:
        watch.cancel()
        await runner.cleanup()
