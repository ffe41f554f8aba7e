"""Who may use the console, and from where."""

import hmac
import ipaddress
import socket
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlencode, urlsplit

from flask import abort, redirect, request, session
from werkzeug import Response

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",  # With no referrer at all, a browser's forms would name no Origin either.
    "Cross-Origin-Resource-Policy": "same-origin",
}


@dataclass(frozen=True)
class Access:
    token: str
    host: str
    """That it listens on."""
    public_url: str = ""
    is_read_only: bool = False

    def check(self) -> Response | None:
        """Runs before each request. A response takes the place of the page."""
        if not self._is_own_host(request.host):
            abort(403, "The console doesn't answer to this host name. Behind a proxy, start it with --public-url.")
        if request.endpoint == "static":
            return None
        is_reading = request.method in ("GET", "HEAD")
        if is_reading and self._is_token(request.args.get("token")):
            session["admitted"] = True
            # So that the token stays out of the history, and out of the links that people copy.
            rest = urlencode([pair for pair in request.args.items(multi=True) if pair[0] != "token"])
            path = urlsplit(request.base_url).path.lstrip("/\\")
            return redirect(f"/{path}?{rest}".removesuffix("?"), 303)
        bearer = request.authorization
        if not session.get("admitted") and not self._is_token(bearer.token if bearer else None):
            abort(401, "Open the link that the console printed when it started. Each start prints a new one.")
        if not is_reading and not self._is_own_origin(request.origin):
            abort(403, "This form was not sent from one of the console's own pages, so nothing was changed.")
        if self.is_read_only and (not is_reading or request.blueprint in ("builder", "new_contract", "actions")):
            abort(403, "This console is read-only.")
        return None

    def _is_token(self, text: str | None) -> bool:
        return text is not None and hmac.compare_digest(text.encode(errors="replace"), self.token.encode())

    def _is_own_host(self, host: str) -> bool:
        """Another site can point its own name at this machine, but not a bare address. A tunnel changes the port."""
        with suppress(ValueError):
            name = urlsplit(f"//{host}").hostname or ""
            own = ["localhost", self.host.lower(), urlsplit(self.public_url).hostname]
            if is_loopback(self.host):
                return name in own or is_loopback(name)
            return name in (*own, socket.gethostname().lower()) or bool(ipaddress.ip_address(name))
        return False

    def _is_own_origin(self, origin: str | None) -> bool:
        public = urlsplit(self.public_url.lower())
        return origin in (f"http://{request.host}", *[f"{public.scheme}://{public.netloc}"] * bool(self.public_url))


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    return False
