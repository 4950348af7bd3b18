"""How a build that has a network ends, and whose fault it is when it fails."""

import re
from collections.abc import Callable

from fullbench.errors import Fault
from fullbench.util.text import tail
from sandboxes.builds import indexes
from sandboxes.network.proxy import BuildProxy
from sandboxes.protocol import FILES_DIR, Command, CommandResult, Limits

BUILD_LIMITS = Limits(disk_mb=16384)
BUILD_SECONDS = 1800
_STATUS = r"(?:408|429|50[0234]|52\d)"
# How tools word a failure that may pass. The proxy cannot see one inside a tunnel to a host that is not an index.
_PASSING_FAILURE = re.compile(
    "|".join(
        [
            r"HTTP status server error|No space left on device",
            r"(?i:Bad Gateway|Service (?:Temporarily )?Unavailable|Gateway Time-?out|Internal Server Error)",
            r"(?i:Too ?Many ?Requests|Connection reset by peer|(?:Read|Operation|Connection) timed out|i/o timeout)",
            r"TLS handshake timeout|socket hang up|\b(?:ECONNRESET|ETIMEDOUT|ESOCKETTIMEDOUT|ERR_SOCKET_TIMEOUT)\b",
            rf"\b(?:E|ERR_PNPM_FETCH_){_STATUS}\b|too many {_STATUS} error responses",
            rf"(?i:\b(?:HTTP(?:/[\d.]+)?|error|status|code|response|got)[ :=]+{_STATUS}\b(?![.:]\d))",
        ]
    )
)


class BuildFailed(Exception):
    """Through something in the repository. The message is the build's log."""


def require_built(result: CommandResult, way_out: BuildProxy, *hints: str) -> None:
    """Raises Fault if the build met a failure that may pass, and BuildFailed if it failed by itself."""
    if result.ok:
        # npm passes over an optional package that it cannot fetch, and the environment would be cached without it.
        if failures := list(way_out.never_served.values()):
            raise Fault(f"The build went on without something that it asked the package index for. {failures[0]}")
        return
    log = indexes.current_indexes().without_logins(result.log)
    if way_out.outage:
        raise Fault(f"{tail(log, 1500)}\n{way_out.outage}".strip())
    raise_if_transient(log)
    refusals = [f"The build may not reach {host}." for host in sorted(set(way_out.refused))]
    raise BuildFailed("\n".join([log, *refusals, *hints]))


def raise_if_transient(log: str) -> None:
    """Raises Fault if the log of a failed step shows a failure that may pass, such as a registry's 502."""
    if _PASSING_FAILURE.search(log):
        raise Fault(tail(indexes.current_indexes().without_logins(log), 1500))


def require_no_login(run: Callable[[Command], CommandResult], *places: str) -> None:
    if not indexes.current_indexes().logins:
        return
    search = f'find "$@" -xdev -type f -exec grep -lFf {FILES_DIR}/{indexes.SECRETS} {{}} +'
    if found := run(Command(["sh", "-c", search, "search", *places], seconds=BUILD_SECONDS)).stdout:
        where = indexes.current_indexes().without_logins(tail(found, 300))
        raise BuildFailed(f"error: the build wrote the index's key where an agent could read it: {where}")
