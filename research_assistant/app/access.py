"""Who may use the page: a browser that was given the token, and no other site."""

import secrets
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from flask import Flask, Response, g, request

from research_assistant.display.translation import translate
from research_assistant.workspace import make_private_folder

HOST = "127.0.0.1"

_SECRET_SECONDS = 7 * 24 * 3600
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'; "
        "frame-ancestors 'none'; form-action 'self'; base-uri 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Access:
    """The tokens that open the page. Any account on the computer can reach its port."""

    def __init__(self, port: int, home: Path) -> None:
        self.token = secrets.token_hex(24)
        self.single_use: str | None = secrets.token_hex(24)
        """For the browser that the command starts, whose command line others can read."""
        self._cookie = f"research-assistant-{port}"  # Browsers keep cookies by host, not by port.
        self._secret = _load_secret(make_private_folder(home / "page") / "cookie")

    def guard(self, app: Flask) -> None:
        """Refuse requests with no token, from other sites, or by DNS rebinding."""
        app.before_request(self._admit)
        app.after_request(self._add_headers)

    def _admit(self) -> Response | None:
        host, given = request.headers.get("Host", ""), request.args.get("token")
        is_local = urlsplit(f"//{host}").hostname in (HOST, "localhost")
        if is_local and request.headers.get("Origin", f"http://{host}") == f"http://{host}":
            if _is_same(given, self.single_use):
                self.single_use, given = None, self.token
            g.has_token = _is_same(given, self.token)
            if g.has_token or _is_same(request.cookies.get(self._cookie), self._secret):
                return None
        refusal = translate("Open the whole address that was printed at the start, with its token.")
        return Response(refusal, 403, mimetype="text/plain")

    def _add_headers(self, response: Response) -> Response:
        response.headers.update(_HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        if g.get("has_token"):
            response.set_cookie(self._cookie, self._secret, httponly=True, samesite="Lax")
        return response


def _load_secret(path: Path) -> str:
    """The cookie's value. It outlasts a restart, so that an open tab goes on working."""
    with suppress(OSError, UnicodeError):
        if time.time() - path.stat().st_mtime < _SECRET_SECONDS and (kept := path.read_text()):
            return kept
    path.write_text(secret := secrets.token_hex(24))
    return secret


def _is_same(given: str | None, token: str | None) -> bool:
    if not (given and token):
        return False
    return secrets.compare_digest(given.encode(errors="replace"), token.encode())
