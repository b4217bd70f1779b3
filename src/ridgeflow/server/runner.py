"""Running the application with Uvicorn."""

import atexit
import html
import os
import signal
import socket
import ssl
import sys
import tempfile
import threading
import webbrowser
from contextlib import suppress
from pathlib import Path

import numpy as np
import uvicorn
from fastapi import FastAPI

from ridgeflow.extraction.template_builder import extract
from ridgeflow.gallery import Gallery
from ridgeflow.matching.compare import compare
from ridgeflow.server.settings import ServerSettings, is_loopback
from ridgeflow.types.errors import InputError
from ridgeflow.types.image import FingerImage


def create_listener(host: str, port: int) -> socket.socket:
    """Bind a listening socket, or raise `InputError`. `port` 0 selects a free port."""
    try:
        family, *_, socket_address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(socket_address[:2], family=family, backlog=2048)
    except (OSError, UnicodeError) as error:
        error_number = getattr(error, "errno", None) or 0
        cause = os.strerror(error_number).lower() if error_number > 0 else "there is no such address"
        raise InputError(f"cannot listen on {host}, port {port}: {cause}") from error
    # Inherited by accepted connections. With Nagle's algorithm a response body follows its headers 40 ms late.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def create_server(app: FastAPI, certificate: Path | None = None, key: Path | None = None) -> uvicorn.Server:
    """Create a server, with TLS if `certificate` is given. It has no access log, because queries name subjects."""
    config = uvicorn.Config(
        app,
        ssl_certfile=certificate,
        ssl_keyfile=key,
        log_level="warning",
        access_log=False,
        server_header=False,
        proxy_headers=False,
        ws="none",
        timeout_keep_alive=75,
    )
    try:
        config.load()
    except (ssl.SSLError, OSError) as error:
        raise InputError(f"{certificate}: no certificate with a matching key in PEM form ({error})") from error
    return uvicorn.Server(config)


def run_server(server: uvicorn.Server, listener: socket.socket) -> None:
    """Serve until SIGINT or SIGTERM, finish the running requests, and return."""
    # Uvicorn re-raises the signal after it has stopped. That must not end the process before the files are closed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        server.run([listener])


def get_page_url(settings: ServerSettings, port: int, has_tls: bool, has_proxy: bool) -> str:
    """Return the URL at which a browser reaches the page."""
    if has_proxy and settings.allowed_hosts:
        return f"https://{settings.allowed_hosts[0]}/"
    host = settings.allowed_hosts[0] if settings.allowed_hosts and not is_loopback(settings.host) else settings.host
    host = "localhost" if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    return f"{'https' if has_tls else 'http'}://{host}:{port}/"


def open_browser(link: str) -> None:
    """Open `link` through a private redirect file, because every local user can read a process's arguments."""
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        return
    descriptor, name = tempfile.mkstemp(".html", "ridgeflow-")
    atexit.register(Path(name).unlink, missing_ok=True)
    with os.fdopen(descriptor, "w", encoding="utf-8") as file:
        file.write(f'<!doctype html><meta http-equiv="refresh" content="0; url={html.escape(link)}">')
    threading.Thread(target=webbrowser.open, args=(Path(name).as_uri(),), daemon=True).start()


def warm_up(gallery: Gallery) -> None:
    """Load the networks and kernels, and read the gallery's embeddings, so that the first request is not slow."""
    y, x = np.indices((320, 320)) - 160
    ridges = np.cos(np.hypot(x, y) / 1.5 + sum(np.arctan2(y - b, x - a) for a, b in ((50, 20), (-40, 60), (9, -70))))
    image, mask = FingerImage((128 + 100 * ridges).astype(np.uint8)), np.ones(ridges.shape, bool)
    latent, scan = (extract(image, is_latent, mask) for is_latent in (True, False))  # the pattern needs a mask
    compare(latent, scan)
    gallery.search_many([latent, scan], 1)
