"""Proves that a sandbox has no network but the ports that it is given. It connects only to listeners of our own."""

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

_ALLOWED_PORT = 8787
_PROBE_SCRIPT = r"""
echo "interfaces=$(sed -n '3,$s/^ *\([^:]*\):.*/\1/p' /proc/net/dev | xargs)"
echo "routes=$({ sed 1d /proc/net/route; cat /proc/net/ipv6_route; } | grep -vcE '^lo\s|\slo$')"
echo "namespace=$(readlink /proc/self/ns/net) $(cat /proc/sys/kernel/random/boot_id)"
echo "canary=$(socat -T2 -u TCP:127.0.0.1:$1 - || echo refused)"
echo "allowed=$(socat -T20 -u TCP:127.0.0.1:$2 -)"
"""
# With some modules loaded, the kernel gives every namespace these, down and with no address.
_PLACEHOLDER_INTERFACES = {"tunl0", "sit0", "gre0", "gretap0", "erspan0", "ip_vti0", "ip6_vti0", "ip6tnl0", "ip6gre0"}
_attestation_lock = threading.Lock()


class Attestation(Value):
    """The record of one check of a backend's isolation, which published runs carry."""

    backend: str
    at: str
    checks: dict[str, bool]

    @property
    def failures(self) -> list[str]:
        """The names of the checks that did not pass."""
        return [name for name, passed in self.checks.items() if not passed]


def attest(backend: Backend) -> Attestation:
    """Checks that a new sandbox can reach the one port that it is given and nothing else, and returns the record.

    One check uses a listener on the host's loopback, which must answer outside the sandbox and not inside. This module
    calls that listener the canary; it is unrelated to the canary test of grading.
    """
    password = secrets.token_hex(8)

    class SendPassword(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            self.request.sendall(password.encode())

    with (
        socket_servers.serve_on_loopback(SendPassword) as canary_port,
        socket_servers.serve_on_unix_socket(SendPassword) as allowed_socket,
        backend.open(SandboxPlan()) as sandbox,
    ):
        with socket.create_connection(("127.0.0.1", canary_port), timeout=20) as outside:
            answers_outside = outside.recv(64).decode() == password
        argv = ["sh", "-c", _PROBE_SCRIPT, "probe", str(canary_port), str(_ALLOWED_PORT)]
        result = sandbox.run(Command(argv, ports={_ALLOWED_PORT: allowed_socket}))
    inside = dict(line.partition("=")[::2] for line in result.stdout.decode().splitlines())
    checks = {
        "only_loopback": set(inside.get("interfaces", "").split()) - _PLACEHOLDER_INTERFACES == {"lo"},
        "no_routes": inside.get("routes") == "0",
        "own_namespace": inside.get("namespace", "").startswith("net:") and inside["namespace"] != _host_namespace(),
        "canary_answers_outside": answers_outside,
        "canary_refused_inside": inside.get("canary") == "refused",
        "gateway_answers": inside.get("allowed") == password,
    }
    return Attestation(backend=backend.name, at=f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}", checks=checks)


def _host_namespace() -> str:
    """Returns an id for this process's network namespace, or an empty string on any system but Linux.

    The id includes the kernel's boot id, because namespaces on two machines may have the same number.
    """
    with suppress(FileNotFoundError):
        return f"{os.readlink('/proc/self/ns/net')} {Path('/proc/sys/kernel/random/boot_id').read_text().strip()}"
    return ""


def require_closed() -> Attestation:
    """Returns the attestation that this machine's sandboxes have no network, or raises a Refusal if a check fails.

    The checks start a real sandbox. Once they have passed, the attestation is reused for the life of the process.
    """
    with _attestation_lock:
        return _attest_once()


@cache
def _attest_once() -> Attestation:
    attestation = attest(backends.current_backend())
    if attestation.failures:
        raise Refusal(
            Code.EGRESS_OPEN,
            f"This machine's sandboxes could not be shown to be closed ({', '.join(attestation.failures)}).",
            "Nothing can be run or published from it.",
            RUN_DOCTOR,
        )
    return attestation
