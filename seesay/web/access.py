"""Who may ask, and what a browser may do with the answers."""

import hashlib
import ipaddress
import secrets
import socket
from urllib.parse import urlencode

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from seesay.web.answers import error_answer

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'self'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "private, no-cache",
}


class Access:
    """The rules for a server on `host`. Beyond loopback there is always a token."""

    def __init__(self, host: str, token: str | None = None) -> None:
        self._host, self._is_local = host, _is_loopback(host)
        self.token = token or (None if self._is_local else secrets.token_urlsafe(24))

    def url(self, port: int) -> str:
        name = socket.gethostname() if self._host in ("", "0.0.0.0", "::") else self._host
        query = "?" + urlencode({"token": self.token}) if self.token else ""
        return f"http://{f'[{name}]' if ':' in name else name}:{port}/{query}"

    def intercept(self, request: Request) -> Response | None:
        """The answer to a request that must go no further."""
        headers, host = request.headers, request.headers.get("host", "")
        opens_the_page = request.method == "GET" and request.scope["path"] == "/"
        # Another site can point its own name at this machine. Beyond loopback, the token is what stops it.
        if self._is_local and not _is_loopback(_without_port(host)):
            return error_answer(403, "this server answers only to localhost")
        if "origin" in headers and headers["origin"] not in (f"http://{host}", f"https://{host}"):
            return error_answer(403, "requests from other sites are refused")
        follows_a_link = opens_the_page and headers.get("sec-fetch-dest") == "document"
        if headers.get("sec-fetch-site", "none") not in ("none", "same-origin") and not follows_a_link:
            return error_answer(403, "requests from other sites are refused")
        return _check_token(request, self.token, opens_the_page) if self.token else None


class Guard:
    """Middleware that puts every request through `Access`, and gives every answer the protective headers."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_protected(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await (self._access.intercept(Request(scope)) or self._app)(scope, receive, send_protected)


def _check_token(request: Request, token: str, opens_the_page: bool) -> Response | None:
    # Browsers share cookies between a host's ports, so each server needs a name of its own.
    cookie, expected = f"seesay-{request.scope['server'][1]}", _digest(token)
    query = dict(request.query_params)
    if opens_the_page and secrets.compare_digest(_digest(query.pop("token", "")), expected):
        answer = RedirectResponse(f"/?{urlencode(query)}".rstrip("?"), 303)
        answer.set_cookie(cookie, expected, httponly=True, samesite="lax")
        return answer
    bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
    proofs = (request.cookies.get(cookie, ""), _digest(bearer))
    if any(secrets.compare_digest(proof.encode(), expected.encode()) for proof in proofs):
        return None
    message = "this server needs its token: open the whole URL that seesay serve printed"
    return error_answer(401, message, {"WWW-Authenticate": "Bearer"})


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="surrogatepass")).hexdigest()


def _without_port(host: str) -> str:
    name, colon, port = host.rpartition(":")
    return (name if colon and port.isdecimal() else host).removeprefix("[").removesuffix("]")


def _is_loopback(name: str) -> bool:
    try:
        return ipaddress.ip_address(name).is_loopback
    except ValueError:
        return name.lower() == "localhost"
