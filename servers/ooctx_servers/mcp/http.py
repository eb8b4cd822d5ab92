"""Streamable HTTP, behind the same keys, roles and limits as gRPC."""

import math
import socket
import ssl
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import uvicorn
from mcp.server.transport_security import RequestBodyLimitMiddleware, TransportSecuritySettings
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from ooctx import agents
from ooctx.errors import Error, LimitExceeded, PermissionDenied, Unavailable
from ooctx_servers.gate import Gate, Pass, Unauthenticated
from ooctx_servers.listening import Address, check_certificates, parse_address
from ooctx_servers.mcp.server import mcp_server

_PASS = "ooctx.pass"
_REMEMBERED = 1024
_GRACE_SECONDS = 5


class HttpServer:
    """Holds its port from the start, so that `url` is known. It keeps no sessions."""

    def __init__(
        self,
        gate: Gate,
        listen: str,
        tools: Callable[[Pass], agents.Tools] = lambda admitted: agents.tools(admitted.store),
    ) -> None:
        address, tls = parse_address(listen), gate.config.tls
        if not (gate.keyed or address.host.is_loopback):
            raise PermissionDenied(
                f"Anyone who could reach {address.host} could read and change the store. "
                "Listen on 127.0.0.1, or make a key with `ooctx keys create`."
            )
        secure: dict[str, Any] = {}
        if tls:
            check_certificates(tls)
            secure = {"ssl_certfile": tls.cert, "ssl_keyfile": tls.cert_key}
        if tls and tls.client_ca:
            secure |= {"ssl_ca_certs": str(tls.client_ca), "ssl_cert_reqs": ssl.CERT_REQUIRED}
        tools_of = lru_cache(_REMEMBERED)(tools)
        app = mcp_server(lambda ctx: tools_of(_admitted(ctx.request))).streamable_http_app(
            stateless_http=True, json_response=True, transport_security=_origins(gate, address)
        )
        self._server = uvicorn.Server(
            uvicorn.Config(
                _Admitting(app, gate),
                log_config=None,
                access_log=False,
                timeout_graceful_shutdown=_GRACE_SECONDS,
                **secure,
            )
        )
        self._socket = _bound(address)
        bound = Address(address.host, self._socket.getsockname()[1])
        self.url = f"{'https' if tls else 'http'}://{bound}/mcp"

    def run(self) -> None:
        """Until `stop`, or on the main thread until Ctrl-C or SIGTERM."""
        with self._socket:
            self._server.run([self._socket])

    def stop(self) -> None:
        self._server.should_exit = True


class _Admitting:
    def __init__(self, app: ASGIApp, gate: Gate) -> None:
        self._app, self._gate = app, gate

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        scheme, _, secret = Headers(scope=scope).get("authorization", "").partition(" ")
        try:
            admitted = self._gate.admit(secret.strip() if scheme.lower() == "bearer" else None)
            admitted.allowance.enter()
        except Error as error:
            return await _refusal(error)(scope, receive, send)
        app = self._app
        if scope["method"] == "GET":  # it would hold open a stream on which nothing is ever sent
            app = JSONResponse({"error": "Send requests by POST."}, 405, {"Allow": "POST"})
        elif most := admitted.allowance.limits.request_bytes:
            app = RequestBodyLimitMiddleware(app, most)
        try:
            await app({**scope, _PASS: admitted}, receive, send)
        finally:
            admitted.allowance.leave()


def _admitted(request: Any) -> Pass:
    admitted: Pass = request.scope[_PASS]
    return admitted


def _refusal(error: Error) -> JSONResponse:
    body = {"error": error.reason, "error_description": str(error)}
    if isinstance(error, Unauthenticated):
        return JSONResponse(body, 401, {"WWW-Authenticate": "Bearer"})
    if isinstance(error, LimitExceeded):
        wait = math.ceil(error.details.get("retry_after", 1))
        return JSONResponse(body, 429, {"Retry-After": str(wait)})
    return JSONResponse(body, 403)


def _origins(gate: Gate, address: Address) -> TransportSecuritySettings:
    """No other site's page may call it. With keys, it may go by any host name."""
    names = {"localhost", "127.0.0.1", "[::1]", str(address).rpartition(":")[0]}
    hosts = [f"{name}{port}" for name in names for port in ("", ":*")]
    return TransportSecuritySettings(
        allowed_hosts=hosts,
        allowed_origins=[f"{scheme}://{host}" for scheme in ("http", "https") for host in hosts],
        validate_host=not gate.keyed,
    )


def _bound(address: Address) -> socket.socket:
    family = socket.AF_INET6 if address.host.version == 6 else socket.AF_INET
    try:
        return socket.create_server((str(address.host), address.port), family=family)
    except OSError as error:
        raise Unavailable(f"Can't listen on {address}: {error.strerror}.") from None
