"""A server in this process, and a client for it."""

import asyncio
import json
import threading
from contextlib import AsyncExitStack, contextmanager
from http.client import HTTPConnection

from onmt_ext.config.server import ServerConfig
from onmt_ext.server.models import ServedModel
from onmt_ext.server.running import listening


@contextmanager
def serving(*translators, **limits):
    """Yields the port."""
    models = {i: ServedModel(t, {}, forces_ref=False) for i, t in enumerate(translators)}
    stack, loop = AsyncExitStack(), asyncio.new_event_loop()
    (thread := threading.Thread(target=loop.run_forever)).start()

    def run(coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, loop).result()

    try:
        yield run(stack.enter_async_context(listening(models, ServerConfig(port=0, **limits))))
    finally:
        run(stack.aclose())
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


def send(port, body=None, path="/translator/translate", **headers):
    connection = HTTPConnection("127.0.0.1", port, timeout=60)
    data = json.dumps(body).encode() if isinstance(body, list | dict) else body
    connection.request("GET" if body is None else "POST", path, data, headers)
    return connection


def answer(connection):
    response = connection.getresponse()
    result = response.status, json.load(response)
    connection.close()
    return result


def ask(*arguments, **options):
    return answer(send(*arguments, **options))
