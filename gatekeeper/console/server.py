"""Serving the console."""

import logging
import math
import socket
from collections.abc import Callable
from urllib.parse import urlencode, urlsplit

from waitress.server import create_server

from gatekeeper.console.access import Access
from gatekeeper.console.app import create_app
from gatekeeper.console.sources import Sources
from gatekeeper.errors import UsageError
from gatekeeper.executor import in_background

_THREADS = 12


def serve(sources: Sources, access: Access, port: int, announce: Callable[[str], None]) -> None:
    """Until KeyboardInterrupt. `announce` is given the link, once it works."""
    app, host = create_app(sources, access), access.host
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as fault:
        cause = (fault.strerror or str(fault)).partition(" (while")[0]
        raise UsageError(f"can't listen on {host}:{port}: {cause}; choose another with --listen") from None
    port = listener.getsockname()[1]
    # A browser gives a host's cookies to all of its ports, so each console needs a name of its own.
    app.config["SESSION_COOKIE_NAME"] = f"gatekeeper-console-{port}"
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    server = create_server(
        app,
        sockets=[listener],
        threads=_THREADS,
        ident=None,
        url_prefix=urlsplit(access.public_url).path.rstrip("/"),
        # It takes in a whole body before the application can refuse it with a page.
        max_request_body_size=2 * app.config["MAX_CONTENT_LENGTH"],
    )
    in_background("folder", lambda: sources.folder.contents(math.inf))
    shown = socket.gethostname() if host in ("", "0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    address = access.public_url.rstrip("/") or f"http://{shown}:{port}"
    announce(f"{address}/?{urlencode({'token': access.token})}")
    server.run()
