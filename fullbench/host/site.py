"""This site's own network location: the origin that its links start with, and the socket that it listens on."""

import errno
import socket
from contextlib import suppress

from django.conf import settings

from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.host import storage

DEFAULT_PORT = 8000


def origin() -> str:
    """Returns the scheme, host and port that this site's links start with, such as `http://127.0.0.1:8000`.

    This is FULLBENCH_ORIGIN if that is set. Otherwise it is 127.0.0.1, with the port that the site was last served on,
    or 8000.
    """
    if settings.ORIGIN:
        return str(settings.ORIGIN)
    with suppress(FileNotFoundError):
        return str((settings.DATA_DIR / "origin").read_text().strip())
    return f"http://127.0.0.1:{DEFAULT_PORT}"


def listen(host: str, port: int) -> socket.socket:
    """Opens and returns the site's listening socket, on any free port if `port` is 0. Refuses if it cannot be opened.

    It also writes the site's loopback URL to the data folder's `origin` file, from which `origin()` reads it.
    """
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        reason = (error.strerror or "").split(" (")[0]
        message = f"The site cannot listen on {host}, port {port}: {reason}."
        is_about_port = error.errno in (errno.EADDRINUSE, errno.EACCES)
        step = "Choose another port with --port." if is_about_port else "Choose another address with --host."
        raise Refusal(Code.PORT_UNAVAILABLE, message, step) from error
    # Connections inherit this. Without it, a body that is written after its headers can wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    storage.write_atomically(settings.DATA_DIR / "origin", f"http://127.0.0.1:{listener.getsockname()[1]}".encode())
    return listener
