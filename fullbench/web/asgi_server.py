"""Runs uvicorn inside a command's process."""

import signal
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from django.conf import settings

from fullbench.errors import Fault


@contextmanager
def serve_in_thread(listener: socket.socket) -> Iterator[None]:
    """Serves the site on a listening socket until the block ends. The block starts once the server is ready."""
    config = uvicorn.Config(
        "fullbench.asgi:application", lifespan="off", log_config=None, access_log=False, timeout_graceful_shutdown=5
    )
    # By default, uvicorn believes the forwarding headers of anything on loopback.
    config.proxy_headers = bool(settings.TRUSTED_PROXIES)
    config.forwarded_allow_ips = settings.TRUSTED_PROXIES
    config.load()
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        while not server.started:
            if not thread.is_alive():
                raise Fault("The web server did not start.")
            time.sleep(0.02)
        yield
    finally:
        server.should_exit = True
        thread.join()


def wait_for_stop_signal() -> None:
    """Blocks until the process gets Ctrl-C or SIGTERM."""
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    # A signal that reaches another thread does not wake this one, so a wait with no end might never run the handler.
    while not stop.is_set():
        time.sleep(0.2)
