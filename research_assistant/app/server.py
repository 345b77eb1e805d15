"""The page's web server, which listens on loopback and serves only those who have its token."""

import secrets
import socket
import sys
import threading
import webbrowser
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import urlsplit

import streamlit as st
from starlette.datastructures import Headers, MutableHeaders
from starlette.middleware import Middleware
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from research_assistant.app.page import draw
from research_assistant.app.state import Site
from research_assistant.errors import SettingsError

_HOST = "127.0.0.1"
_CONFIG = {
    "server.address": _HOST,
    "server.headless": True,
    "server.fileWatcherType": "none",
    "server.enableAgentApi": False,
    "server.enableXsrfProtection": True,
    "browser.gatherUsageStats": False,
    "client.showErrorDetails": "none",
    "client.showErrorLinks": False,
    "client.toolbarMode": "viewer",
    "logger.hideWelcomeMessage": True,
    "logger.level": "error",
    "runner.postScriptGC": False,
}
_REFUSAL = "Open the whole address that `research-assistant app` printed, with its token."
_POLICY = (
    "default-src 'self' data: blob:; style-src 'self' 'unsafe-inline'; frame-ancestors 'none'; "
    "script-src 'self' blob: 'unsafe-inline' 'wasm-unsafe-eval'; form-action 'none'"
)


class Tokens:
    """The tokens that open the page. Any account on the computer can reach its port."""

    def __init__(self, port: int) -> None:
        self.lasting = secrets.token_hex(24)
        self.single_use: str | None = secrets.token_hex(24)
        """For the browser that the command starts, whose command line others can read."""
        self.cookie = f"research-assistant-{port}"  # Browsers keep cookies by host, not by port.

    def admit(self, connection: HTTPConnection) -> bool:
        given = connection.query_params.get("token")
        if _is_same(given, self.single_use):
            self.single_use = None
            return True
        return _is_same(given, self.lasting) or self.has_cookie(connection)

    def has_cookie(self, connection: HTTPConnection) -> bool:
        return _is_same(connection.cookies.get(self.cookie), self.lasting)


class OwnerOnly:
    """Middleware that refuses requests with no token, from other sites or by DNS rebinding.

    It also forbids framing, and turns a token in the address into a cookie for later requests.
    """

    def __init__(self, app: ASGIApp, tokens: Tokens) -> None:
        self._app, self._tokens = app, tokens

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        connection, tokens = HTTPConnection(scope), self._tokens

        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers["Content-Security-Policy"] = _POLICY
                headers["Referrer-Policy"] = "same-origin"
                if not tokens.has_cookie(connection):
                    cookie = f"{tokens.cookie}={tokens.lasting}; Path=/; HttpOnly; SameSite=Lax"
                    headers.append("Set-Cookie", cookie)
            await send(message)

        if _is_own(connection.headers) and tokens.admit(connection):
            await self._app(scope, receive, send_with_policy)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            await PlainTextResponse(_REFUSAL, 403)(scope, receive, send)


def _is_same(given: str | None, token: str | None) -> bool:
    if not (given and token):
        return False
    return secrets.compare_digest(given.encode(errors="replace"), token.encode())


def _is_own(headers: Headers) -> bool:
    host = headers.get("host", "")
    is_local = urlsplit(f"//{host}").hostname in (_HOST, "localhost")
    return is_local and headers.get("origin", f"http://{host}") == f"http://{host}"


def serve(options: Mapping[str, Any], port: int, browser: bool) -> None:
    """Serve until interrupted. A mistake in the settings is raised before anything listens."""
    try:
        socket.create_server((_HOST, port)).close()
    except OSError:
        raise SettingsError(f"Port {port} is not free. Choose another with --port.") from None
    site, tokens, address = Site(options), Tokens(port), f"http://{_HOST}:{port}/?token="

    @asynccontextmanager
    async def lifespan(app: Any) -> AsyncIterator[None]:
        where = f"The page is at {address}{tokens.lasting}"
        print(where, "Ctrl-C stops it.", sep="\n", file=sys.stderr, flush=True)
        if browser and sys.stdout.isatty():
            threading.Timer(0.5, webbrowser.open, [f"{address}{tokens.single_use}"]).start()
        yield
        site.close()

    def main() -> None:
        draw(site)

    app = st.App(main, lifespan=lifespan, middleware=[Middleware(OwnerOnly, tokens)])
    app.run(config=_CONFIG | {"server.port": port})
