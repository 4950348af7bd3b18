"""Small threaded servers that live as long as a `with` block."""

import os
import socket
import socketserver
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from fullbench.host import caches

Handler = Callable[[Any, Any, Any], socketserver.BaseRequestHandler]

_MAX_CONNECTIONS = 128
# How long a client may go on sending after it has been answered.
LINGER_SECONDS = 5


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
                _wait_for_client_to_close(connection)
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


def _wait_for_client_to_close(connection: socket.socket) -> None:
    """Ends our side of a connection, and discards what the client still sends, for up to LINGER_SECONDS.

    A handler may refuse a request without reading its body. If the connection were closed at once, the client's next
    write would fail, and it would never read the refusal. RFC 9112 describes this in section 9.6.
    """
    connection.shutdown(socket.SHUT_WR)
    deadline = time.monotonic() + LINGER_SECONDS
    while (seconds_left := deadline - time.monotonic()) > 0:
        connection.settimeout(seconds_left)
        if not connection.recv(2**16):
            return
