"""The page's web server, which listens on loopback and refuses requests from other sites."""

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
_POLICY = (
    "default-src 'self' data: blob:; style-src 'self' 'unsafe-inline'; frame-ancestors 'none'; "
    "script-src 'self' blob: 'unsafe-inline' 'wasm-unsafe-eval'; form-action 'none'"
)


class OwnSiteOnly:
    """Middleware that refuses cross-site requests and DNS rebinding, and forbids framing."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["Content-Security-Policy"] = _POLICY
            await send(message)

        if scope["type"] == "lifespan" or _is_own(Headers(scope=scope)):
            await self._app(scope, receive, send_with_policy)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            await PlainTextResponse("Open this page at localhost.", 403)(scope, receive, send)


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
    site, address = Site(options), f"http://{_HOST}:{port}"

    @asynccontextmanager
    async def lifespan(app: Any) -> AsyncIterator[None]:
        print(f"The page is at {address}. Ctrl-C stops it.", file=sys.stderr, flush=True)
        if browser and sys.stdout.isatty():
            threading.Timer(0.5, webbrowser.open, [address]).start()
        yield
        site.close()

    def main() -> None:
        draw(site)

    app = st.App(main, lifespan=lifespan, middleware=[Middleware(OwnSiteOnly)])
    app.run(config=_CONFIG | {"server.port": port})
