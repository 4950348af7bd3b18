"""Where this site is reached."""

import errno
import socket
from contextlib import suppress

from django.conf import settings

from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.host import storage

DEFAULT_PORT = 8000


def origin() -> str:
    """FULLBENCH_ORIGIN, or else the loopback address that the site was last served on."""
    if settings.ORIGIN:
        return str(settings.ORIGIN)
    with suppress(FileNotFoundError):
        return str((settings.DATA_DIR / "origin").read_text().strip())
    return f"http://127.0.0.1:{DEFAULT_PORT}"


def listen(host: str, port: int) -> socket.socket:
    """Takes the port, or any free one for 0."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        is_taken = error.errno in (errno.EADDRINUSE, errno.EACCES)
        raise Refusal(
            Code.PORT_UNAVAILABLE,
            f"The site cannot listen on {host}, port {port}: {(error.strerror or '').split(' (')[0]}.",
            f"Choose another {'port with --port' if is_taken else 'address with --host'}.",
        ) from error
    # Connections inherit this. Without it, a body that is written after its headers can wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    storage.write_atomically(settings.DATA_DIR / "origin", f"http://127.0.0.1:{listener.getsockname()[1]}".encode())
    return listener
