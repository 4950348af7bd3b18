"""Runs a command in a sandbox with a harness's services, which start before the command and end with it."""

from dataclasses import replace
from pathlib import Path

from fullbench.errors import Fault
from fullbench.util.text import tail
from sandboxes.builds import toolchains
from sandboxes.harness import Services
from sandboxes.protocol import DEFAULT_PATH, Command, CommandResult, Sandbox, StopReason

_STARTED = "The services are running."
# The line is printed before the command starts, so nothing that the command does can take it back.
_START_THEN_RUN = f"""
/usr/bin/env -i PATH={DEFAULT_PATH} LANG=C.UTF-8 /bin/sh -ec "$1" </dev/null >&2 || exit
echo '{_STARTED}' >&2
shift
exec "$@"
"""


class ServiceFault(Fault):
    """A service did not start, so the command that needed it never ran."""


def layers(services: Services | None) -> dict[str, Path]:
    """Returns the layers that hold the services' programs, by mount point. They are installed first if need be."""
    return toolchains.layers(services.toolchains) if services else {}


def wrap(services: Services | None, command: Command) -> Command:
    """Returns a command that starts the services, if there are any, and then becomes the given command."""
    if not services:
        return command
    return replace(command, argv=["/bin/sh", "-c", _START_THEN_RUN, "services", services.start, *command.argv])


def run(sandbox: Sandbox, services: Services | None, command: Command) -> CommandResult:
    """Runs a command with the services, and returns its result. Raises ServiceFault if one of them did not start."""
    result = sandbox.run(wrap(services, command))
    # A sandbox that was stopped on request, or whose own files fill its disk, says nothing about the services.
    if not services or result.stopped in (StopReason.ASKED, StopReason.DISK):
        return result
    _, started, stderr = result.stderr.partition(f"{_STARTED}\n".encode())
    if not started:
        raise ServiceFault(f"A service did not start. {tail(result.log, 1500)}")
    return replace(result, stderr=stderr)
