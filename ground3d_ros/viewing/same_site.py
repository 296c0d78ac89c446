"""Keeps other web sites off the page's socket: a browser lets any open tab connect to a port on loopback."""

from collections.abc import Callable
from http import HTTPStatus
from ipaddress import ip_address
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

import viser
from websockets.asyncio import server as websocket_server


def same_site_server(host: str, port: int, label: str) -> viser.ViserServer:
    """viser has no hook for this, so its one call of `serve` is wrapped while it starts."""
    serve = websocket_server.serve

    def guarded_serve(*args: Any, process_request: Callable[[Any, Any], Any], **options: Any) -> Any:
        def check(connection: Any, request: Any) -> Any:
            asked = request.headers.get("Host", "")
            origin = urlsplit(request.headers.get("Origin", f"//{asked}")).netloc
            # A site can also point its own name at 127.0.0.1, and is then its own origin.
            is_known = not ip_address(host).is_loopback or urlsplit(f"//{asked}").hostname in (host, "localhost")
            if origin != asked or not is_known:
                return connection.respond(HTTPStatus.FORBIDDEN, "Open the page at the address that was printed.\n")
            return process_request(connection, request)

        return serve(*args, process_request=check, **options)

    with patch.object(websocket_server, "serve", guarded_serve):
        return viser.ViserServer(host, port, label=label, verbose=False)
