"""A stock coding client, exactly as its makers ship it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from sandboxes.clients.transcripts import Turn
from sandboxes.providers.protocol import WireFormat

PLACE = "/opt/client"
# The certificate authorities are here if a variable names this.
TRUST = "/opt/trust"


@dataclass(frozen=True)
class Download:
    """An npm package, and the hash of the version that we pin."""

    package: str
    sha512: str
    # What follows the client's version in the package's.
    suffix: str = ""


@dataclass(frozen=True)
class Invocation:
    """The prompt goes to standard input, so that no text of it can be read as an option."""

    argv: list[str]
    variables: dict[str, str]


class Client(Protocol):
    name: str
    title: str
    version: str
    # The one that it has unless an evaluation names another.
    provider: str
    # The formats that it can speak. A compatible endpoint is taken to speak the first.
    wires: Sequence[WireFormat]
    downloads: Mapping[str, Download]
    # Names at the top of the work tree that are moved away while it runs.
    hidden: Sequence[str]

    def unpacked_name(self, member: str) -> str | None:
        """Where a member of the tarball goes under PLACE, or None if it is not needed."""

    def invocation(self, model: str, effort: str, url: str, token: str, wire: WireFormat) -> Invocation: ...

    def with_option(self, invocation: Invocation, name: str, value: str) -> Invocation:
        """Raises ValueError for one that the invocation sets already."""

    def turns_in(self, event: Any) -> Iterable[Turn]:
        """What one line of its transcript holds for a person to read."""


def with_flag(invocation: Invocation, name: str, value: str) -> Invocation:
    """`true` gives the flag alone, and `false` leaves it out."""
    if any(word.partition("=")[0] == f"--{name}" for word in invocation.argv):
        raise ValueError(name)
    words = {"true": [f"--{name}"], "false": []}.get(value, [f"--{name}={value}"])
    return Invocation([*invocation.argv, *words], invocation.variables)
