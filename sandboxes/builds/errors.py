"""Decides whose fault a failed build is: the repository's (BuildFailed), or a temporary outage's (Fault)."""

import re
from collections.abc import Callable

from fullbench.errors import Fault
from fullbench.util.text import tail
from sandboxes.builds import indexes
from sandboxes.network.proxy import BuildProxy
from sandboxes.protocol import FILES_DIR, Command, CommandResult, Limits

BUILD_LIMITS = Limits(disk_mb=16384)
BUILD_SECONDS = 1800
_TRANSIENT_STATUS = r"(?:408|429|50[0234]|52\d)"
# How tools word a transient failure. The proxy cannot see one inside a tunnel to a host that is not an index.
_TRANSIENT_FAILURE = re.compile(
    "|".join(
        [
            r"HTTP status server error|No space left on device",
            r"(?i:Bad Gateway|Service (?:Temporarily )?Unavailable|Gateway Time-?out|Internal Server Error)",
            r"(?i:Too ?Many ?Requests|Connection reset by peer|(?:Read|Operation|Connection) timed out|i/o timeout)",
            r"TLS handshake timeout|socket hang up|\b(?:ECONNRESET|ETIMEDOUT|ESOCKETTIMEDOUT|ERR_SOCKET_TIMEOUT)\b",
            rf"\b(?:E|ERR_PNPM_FETCH_){_TRANSIENT_STATUS}\b|too many {_TRANSIENT_STATUS} error responses",
            rf"(?i:\b(?:HTTP(?:/[\d.]+)?|error|status|code|response|got)[ :=]+{_TRANSIENT_STATUS}\b(?![.:]\d))",
        ]
    )
)


class BuildFailed(Exception):
    """A build failed because of something in the repository. The message is the build's log."""


class ToolchainUnavailable(BuildFailed):
    """The conda channel has no such toolchain for this machine. The message is one sentence that says so."""


def require_success(result: CommandResult, build_proxy: BuildProxy, *hints: str) -> None:
    """Raises an error unless a build's command succeeded and none of its downloads from a package index failed.

    Raises Fault if the failure was transient, such as an outage of the index. Otherwise raises BuildFailed, with the
    build's output, the hosts that the proxy refused, and `hints`.
    """
    if result.ok:
        # npm skips an optional package that it cannot fetch, and the environment would be cached without it.
        if failures := list(build_proxy.failed_downloads.values()):
            raise Fault(f"The build went on without something that it asked the package index for. {failures[0]}")
        return
    log = indexes.current_indexes().redact_logins(result.log)
    if build_proxy.outage:
        raise Fault(f"{tail(log, 1500)}\n{build_proxy.outage}".strip())
    raise_if_transient(log)
    refusals = [f"The build may not reach {host}." for host in sorted(set(build_proxy.refused_hosts))]
    raise BuildFailed("\n".join([log, *refusals, *hints]))


def raise_if_transient(log: str) -> None:
    """Raises Fault if the log of a failed step shows a transient failure, such as a registry's 502."""
    if _TRANSIENT_FAILURE.search(log):
        raise Fault(tail(indexes.current_indexes().redact_logins(log), 1500))


def require_no_leaked_login(run: Callable[[Command], CommandResult], *folders: str) -> None:
    """Raises BuildFailed if a build wrote a package index's login under these folders, where an agent could read it.

    `run` runs the search in the build's sandbox. Does nothing if the current package indexes have no logins.
    """
    if not indexes.current_indexes().logins:
        return
    search = f'find "$@" -xdev -type f -exec grep -lFf {FILES_DIR}/{indexes.SECRETS_FILE} {{}} +'
    if matches := run(Command(["sh", "-c", search, "search", *folders], seconds=BUILD_SECONDS)).stdout:
        where = indexes.current_indexes().redact_logins(tail(matches, 300))
        raise BuildFailed(f"error: the build wrote the index's key where an agent could read it: {where}")
