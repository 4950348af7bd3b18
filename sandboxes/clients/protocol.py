"""The interface of a coding client. Each one runs exactly as its makers ship it, and is set up only from outside."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from sandboxes.clients.transcripts import Turn
from sandboxes.providers.protocol import WireFormat

# The folder in a sandbox that a client is installed in.
CLIENT_DIR = "/opt/client"
# The folder of the CA bundle. It is mounted if one of the client's variables names it.
CA_BUNDLE_DIR = "/opt/trust"


@dataclass(frozen=True)
class Download:
    """The npm package that holds a client for one architecture, and the hash of the version that we pin."""

    package: str
    # The package's `dist.integrity` on npm, without its "sha512-".
    sha512: str
    # What follows the client's version in the package's version.
    suffix: str = ""


@dataclass(frozen=True)
class Invocation:
    """The command line and the environment variables that start a client.

    The prompt goes to standard input, so that no text in it can be read as an option.
    """

    argv: list[str]
    variables: dict[str, str]


class Client(Protocol):
    """A coding program that works on a prompt with no person present, and prints what it does as JSON lines."""

    # Its key in `clients.CLIENTS`, as people type it.
    name: str
    # Its name in messages and on pages.
    title: str
    # The version that runs unless an evaluation names another.
    version: str
    # The name of the provider that it uses unless an evaluation names another.
    provider: str
    # The formats that it can speak. A compatible endpoint is taken to speak the first.
    wires: Sequence[WireFormat]
    # Its package for "amd64" and for "arm64".
    downloads: Mapping[str, Download]
    # Names at the top of the work tree that are moved away while it runs, since it would load code from them.
    hidden_paths: Sequence[str]

    def install_path(self, member: str) -> str | None:
        """Returns where a member of the package's tarball goes under CLIENT_DIR, or None if it is not needed."""

    def invocation(self, model: str, effort: str, url: str, token: str, wire: WireFormat) -> Invocation:
        """Returns how to start the client, so that it uses only this model, at the gateway's URL and with its token.

        `argv[0]` must be under CLIENT_DIR. The client must ask for no approval, search no web, fetch no update, and
        ignore the repository's own client settings. An empty `effort` leaves the model's default.

        The result is part of a setup's identity, so after any change to it earlier verdicts are no longer reused.
        """

    def with_option(self, invocation: Invocation, name: str, value: str) -> Invocation:
        """Returns the invocation with one option from an evaluation's file added.

        Raises ValueError if the invocation already sets that option.
        """

    def turns_in(self, event: Any) -> Iterable[Turn]:
        """Returns the turns that one parsed line of the client's output holds, for a person to read.

        An agent can print any JSON, so this may raise ValueError, LookupError, TypeError or AttributeError. The line is
        then shown as it is.
        """


def with_flag(invocation: Invocation, name: str, value: str) -> Invocation:
    """Returns the invocation with an option added to its command line as `--name=value`.

    The value `true` gives the flag alone, and `false` adds nothing. Raises ValueError if the command line already
    has the flag.
    """
    if any(word.partition("=")[0] == f"--{name}" for word in invocation.argv):
        raise ValueError(name)
    words = {"true": [f"--{name}"], "false": []}.get(value, [f"--{name}={value}"])
    return Invocation([*invocation.argv, *words], invocation.variables)
