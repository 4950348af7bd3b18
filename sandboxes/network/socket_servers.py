"""Small threaded servers that live as long as a `with` block."""

import os
import socket
import socketserver
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from fullbench.host import caches

Handler = Callable[[Any, Any, Any], socketserver.BaseRequestHandler]

_MAX_CONNECTIONS = 128


@contextmanager
def serve_on_unix_socket(handler: Handler) -> Iterator[Path]:
    """Serves on a new Unix socket and yields its path. Only this user, or a sandbox that is given it, can connect."""
    # Scratch space is cleared away after a crash, but a socket's path must be under 104 bytes.
    scratch_path_fits = len(os.fsencode(caches.folder("scratch"))) < 80
    with (
        caches.scratch()
        if scratch_path_fits
        else tempfile.TemporaryDirectory(prefix="fullbench-", dir="/tmp") as folder
    ):
        path = Path(folder) / "socket"
        listener = socket.create_server(str(path), family=socket.AF_UNIX)
        path.chmod(0o666)
        with _serve(listener, handler):
            yield path


@contextmanager
def serve_on_loopback(handler: Handler) -> Iterator[int]:
    """Serves on a free TCP port of 127.0.0.1, and yields the port."""
    listener = socket.create_server(("127.0.0.1", 0))
    with _serve(listener, handler):
        yield listener.getsockname()[1]


@contextmanager
def _serve(listener: socket.socket, handler: Handler) -> Iterator[None]:
    """Handles each connection on a thread of its own, and shuts them all down when the block ends."""
    connections: set[socket.socket] = set()
    closing = threading.Event()

    def serve(connection: socket.socket) -> None:
        try:
            with suppress(OSError):
                handler(connection, ("", 0), None)
        finally:
            connections.discard(connection)
            connection.close()

    def accept() -> None:
        while (connection := listener.accept()[0]) and not closing.is_set():
            if len(connections) >= _MAX_CONNECTIONS:
                connection.close()
                continue
            if connection.family != socket.AF_UNIX:
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            connections.add(connection)
            threading.Thread(target=serve, args=(connection,), daemon=True).start()
        connection.close()

    thread = threading.Thread(target=accept, daemon=True)
    thread.start()
    try:
        yield
    finally:
        closing.set()
        # Closing the listener would not wake the thread that waits in accept().
        with socket.socket(listener.family) as wake_up:
            wake_up.connect(listener.getsockname())
            thread.join()
        listener.close()
        for connection in list(connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
