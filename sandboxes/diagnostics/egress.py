"""Proves that a sandbox has no way out but the one it is given, using only listeners of our own."""

import os
import secrets
import socket
import socketserver
import threading
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

from fullbench.error_codes import Code
from fullbench.errors import RUN_DOCTOR, Refusal
from fullbench.util.values import Value
from sandboxes import backends
from sandboxes.network import socket_servers
from sandboxes.protocol import Backend, Command, SandboxPlan

_DOOR = 8787
_PROBE = r"""
echo "interfaces=$(sed -n '3,$s/^ *\([^:]*\):.*/\1/p' /proc/net/dev | xargs)"
echo "routes=$({ sed 1d /proc/net/route; cat /proc/net/ipv6_route; } | grep -vcE '^lo\s|\slo$')"
echo "namespace=$(readlink /proc/self/ns/net) $(cat /proc/sys/kernel/random/boot_id)"
echo "canary=$(socat -T2 -u TCP:127.0.0.1:$1 - || echo refused)"
echo "door=$(socat -T20 -u TCP:127.0.0.1:$2 -)"
"""
# With some modules loaded, the kernel gives every namespace these, down and with no address.
_PLACEHOLDERS = {"tunl0", "sit0", "gre0", "gretap0", "erspan0", "ip_vti0", "ip6_vti0", "ip6tnl0", "ip6gre0"}
_first_use = threading.Lock()


class Attestation(Value):
    backend: str
    at: str
    checks: dict[str, bool]

    @property
    def failures(self) -> list[str]:
        return [name for name, held in self.checks.items() if not held]


def attest(backend: Backend) -> Attestation:
    word = secrets.token_hex(8)

    class Answer(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            self.request.sendall(word.encode())

    with (
        socket_servers.serve_on_loopback(Answer) as canary,
        socket_servers.serve_on_unix_socket(Answer) as door,
        backend.open(SandboxPlan()) as box,
    ):
        with socket.create_connection(("127.0.0.1", canary), timeout=20) as outside:
            answers_outside = outside.recv(64).decode() == word
        result = box.run(Command(["sh", "-c", _PROBE, "probe", str(canary), str(_DOOR)], ports={_DOOR: door}))
    seen = dict(line.partition("=")[::2] for line in result.stdout.decode().splitlines())
    checks = {
        "only_loopback": set(seen.get("interfaces", "").split()) - _PLACEHOLDERS == {"lo"},
        "no_routes": seen.get("routes") == "0",
        "own_namespace": seen.get("namespace", "").startswith("net:") and seen["namespace"] != _our_namespace(),
        "canary_answers_outside": answers_outside,
        "canary_refused_inside": seen.get("canary") == "refused",
        "gateway_answers": seen.get("door") == word,
    }
    return Attestation(backend=backend.name, at=f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}", checks=checks)


def _our_namespace() -> str:
    """With its kernel, since another machine's may have the same number. Only Linux has one."""
    with suppress(FileNotFoundError):
        return f"{os.readlink('/proc/self/ns/net')} {Path('/proc/sys/kernel/random/boot_id').read_text().strip()}"
    return ""


def require_closed() -> Attestation:
    """This process's attestation, made on first use."""
    with _first_use:
        return _closed()


@cache
def _closed() -> Attestation:
    attestation = attest(backends.current_backend())
    if attestation.failures:
        raise Refusal(
            Code.EGRESS_OPEN,
            f"This machine's sandboxes could not be shown to be closed ({', '.join(attestation.failures)}).",
            "Nothing can be run or published from it.",
            RUN_DOCTOR,
        )
    return attestation
