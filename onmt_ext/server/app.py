"""The routes, their limits, and their errors."""

import asyncio
import json
import re
import secrets
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from functools import partial
from ipaddress import ip_address
from typing import Any

from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler

from onmt_ext.config.server import ServerConfig
from onmt_ext.errors import UsageError
from onmt_ext.log import logger
from onmt_ext.report import page
from onmt_ext.server.batcher import Batcher, QueueFullError, Work
from onmt_ext.server.connections import Connections
from onmt_ext.server.models import Explain, ServedModel, Translate
from onmt_ext.server.protocol import Query, reply

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; connect-src 'self'"


class _Refusal(Exception):
    def __init__(self, status: int, message: str) -> None:
        self.status, self.message = status, message


def build_app(
    models: Mapping[int, ServedModel], config: ServerConfig, connections: Connections
) -> web.Application:
    routes = _Routes(models, config, connections)
    root = f"/{config.url_root.strip('/')}".rstrip("/")
    app = web.Application(middlewares=[routes.guard], client_max_size=config.max_body + 1)
    app.router.add_get("/", partial(routes.page, root))
    app.router.add_get(f"{root}/health", routes.health)
    app.router.add_get(f"{root}/models", routes.list_models)
    app.router.add_post(f"{root}/translate", routes.translate)
    app.router.add_post(f"{root}/explain", routes.explain)
    app.cleanup_ctx.append(routes.working)
    return app


class _Routes:
    def __init__(
        self, models: Mapping[int, ServedModel], config: ServerConfig, connections: Connections
    ) -> None:
        self.models, self.config, self.connections = models, config, connections
        self.batcher = Batcher(config.max_queue)

    async def working(self, _: web.Application) -> AsyncIterator[None]:
        task = asyncio.create_task(self.batcher.run())
        yield
        task.cancel()

    async def page(self, root: str, _: web.Request) -> web.Response:
        alphas = {i: model.translator.phonetic_alpha for i, model in self.models.items()}
        nonce = secrets.token_urlsafe()
        return web.Response(
            text=page.served_page(alphas, root, nonce),
            content_type="text/html",
            headers={"Content-Security-Policy": f"{_POLICY}; script-src 'nonce-{nonce}'"},
        )

    async def health(self, _: web.Request) -> web.Response:
        return web.json_response({"status": "ok"})

    async def list_models(self, _: web.Request) -> web.Response:
        return web.json_response(
            [{"model_id": i, **model.description} for i, model in self.models.items()]
        )

    async def translate(self, request: web.Request) -> web.Response:
        query = await self._query(request)
        answer = reply(query.items, await self._submit(Translate, query, request))
        return web.json_response(answer, dumps=partial(json.dumps, ensure_ascii=False))

    async def explain(self, request: web.Request) -> web.Response:
        query = await self._query(request)
        self._require_short(sum(len(item.src) for item in query.items), "the request")
        return web.json_response(
            {"html": page.fragment(await self._submit(Explain, query, request))}
        )

    async def _query(self, request: web.Request) -> Query:
        if (size := request.content_length or 0) > self.config.max_body:  # before it is sent
            raise web.HTTPRequestEntityTooLarge(self.config.max_body, size)
        try:
            async with asyncio.timeout(seconds := self.config.read_timeout):
                body = await request.read()
        except TimeoutError:
            raise _Refusal(408, f"the body took over -read_timeout, {seconds:g} seconds") from None
        except (web.RequestPayloadError, HttpProcessingError):
            raise _Refusal(400, "the body is not encoded as its headers say") from None
        query = Query.parse(body)
        for number, item in enumerate(query.items, 1):
            self._require_short(max(map(len, item)), f"item {number}")
        return query

    def _require_short(self, length: int, what: str) -> None:
        if length > (most := self.config.max_text):
            raise _Refusal(413, f"{what} has {length:,} characters, and -max_text is {most:,}")

    async def _submit(
        self, kind: Callable[[ServedModel, float | None], Work], query: Query, request: web.Request
    ) -> Sequence[Any]:
        default = 0 if 0 in self.models else next(iter(self.models))
        model_id = default if query.model_id is None else query.model_id
        if model_id not in self.models:
            raise _Refusal(404, f"No such model '{model_id}'; the ids are {list(self.models)}")
        lines, most = sum(item.lines for item in query.items), self.config.max_queue
        if lines > most:
            raise _Refusal(413, f"the request has {lines:,} lines, and -max_queue is {most:,}")
        work = kind(self.models[model_id], query.phonetic_alpha)
        with self.connections.working(request):
            return await self.batcher.submit(work, query.items)

    @web.middleware
    async def guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            self._require_own_host(request)
            if self.connections.is_closing:
                raise _Refusal(503, "the server is shutting down")
            with self.connections.handling(request):
                return await handler(request)
        except _Refusal as refusal:
            return _error(refusal.status, refusal.message)
        except UsageError as error:
            return _error(400, str(error))
        except QueueFullError:
            return _error(429, "the queue is full; try again", {"Retry-After": "1"})
        except web.HTTPRequestEntityTooLarge:
            return _error(413, f"the body is past -max_body, {self.config.max_body:,} bytes")
        except web.HTTPError as error:
            return _error(error.status, error.reason)
        except Exception:
            logger.exception(f"{request.path} failed")
            return _error(500, "the server failed; its log has the cause")

    def _require_own_host(self, request: web.Request) -> None:
        """A web page can point its own name at 127.0.0.1, and would then read our answers."""
        host, config = re.sub(r":\d*$|[\[\]]", "", request.host).lower(), self.config
        is_guarded = config.allowed_hosts or _is_loopback(config.ip)
        if is_guarded and not (_is_loopback(host) or host in map(str.lower, config.allowed_hosts)):
            raise _Refusal(403, f"the host {host} is not among -allowed_hosts")


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _error(status: int, message: str, headers: Mapping[str, str] | None = None) -> web.Response:
    body = {"status": "error", "error": message}
    response = web.json_response(body, status=status, headers=headers)
    if status in (408, 503):
        response.force_close()
    return response
