"""The interface of a coding client. Each one runs exactly as its makers ship it, and is set up only from outside."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from sandboxes.conversations.transcripts import Turn
from sandboxes.providers.protocol import Json, WireFormat

# The folder in a sandbox that a client is installed in.
CLIENT_DIR = "/opt/client"
# The folder of the CA bundle. It is mounted if one of the client's variables names it.
CA_BUNDLE_DIR = "/opt/trust"
EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
# Stands for the prompt in an invocation's arguments, variables and files. It is replaced as the client starts.
PROMPT_MARK = "{{prompt}}"

# Each MCP server's settings by its name: `command`, `args` and `env`; or `type`, `url` and `headers`.
McpServers = Mapping[str, Json]


@dataclass(frozen=True)
class Conventions:
    """The places in a repository from which a client takes its context, as .gitignore patterns."""

    instructions: Sequence[str] = ()
    skills: Sequence[str] = ()
    subagents: Sequence[str] = ()
    # These are whole paths. The servers that they list are read, and given to the client from outside.
    mcp_settings: Sequence[str] = ()
    # The repository's other settings for the client, such as hooks. They are in no context unless it names them.
    settings: Sequence[str] = ()

    @property
    def context_patterns(self) -> tuple[str, ...]:
        return (*self.instructions, *self.skills, *self.subagents)

    @property
    def all_patterns(self) -> tuple[str, ...]:
        return (*self.context_patterns, *(f"/{path}" for path in self.mcp_settings), *self.settings)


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

    The prompt goes to standard input, unless PROMPT_MARK gives it another place.
    """

    argv: list[str]
    variables: dict[str, str]
    # Files to write first, by their paths in the home folder.
    files: dict[str, str] = field(default_factory=dict)


class Client(Protocol):
    """A coding program that works on a prompt with no person present. A manifest describes one, or else our code."""

    # Its name as people type it.
    name: str
    # Its name in messages and on pages.
    title: str
    # The version that runs unless an evaluation names another.
    version: str
    # The name of the provider that it uses unless an evaluation names another.
    provider: str
    # The formats that it can speak. A compatible endpoint is taken to speak the first.
    wires: Sequence[WireFormat]
    efforts: Sequence[str]
    # Names at the top of the work tree that are moved away while it runs, since it would load code from them.
    hidden_paths: Sequence[str]
    conventions: Conventions

    def invocation(self, model: str, effort: str, url: str, token: str, wire: WireFormat) -> Invocation:
        """Returns how to start the client, so that it uses only this model, at the gateway's URL and with its token.

        The client must ask for no approval, search no web, fetch no update, and ignore the repository's own client
        settings. An empty `effort` leaves the model's default.

        The result is part of a setup's identity, so after any change to it earlier verdicts are no longer reused.
        """

    def with_option(self, invocation: Invocation, name: str, value: str) -> Invocation:
        """Returns the invocation with one option from an evaluation's file added.

        Raises ValueError if the invocation already sets that option.
        """

    def with_context(self, invocation: Invocation, servers: McpServers) -> Invocation:
        """Returns an invocation in which the client reads the files of its conventions, and has these servers."""

    def turns_in(self, event: Any) -> Iterable[Turn]:
        """Returns the turns that one parsed line of the client's transcript holds, for a person to read.

        An agent can print any JSON, so this may raise ValueError, LookupError, TypeError or AttributeError. The line is
        then shown as it is.
        """


class BuiltInClient(Client, Protocol):
    """A client that npm has as one Linux binary, which prints its own transcript as JSON lines.

    `argv[0]` of its invocation is under CLIENT_DIR.
    """

    # Its package for "amd64" and for "arm64".
    downloads: Mapping[str, Download]

    def install_path(self, member: str) -> str | None:
        """Returns where a member of the package's tarball goes under CLIENT_DIR, or None if it is not needed."""


def with_flag(invocation: Invocation, name: str, value: str) -> Invocation:
    """Returns the invocation with an option added to its command line as `--name=value`.

    The value `true` gives the flag alone, and `false` adds nothing. Raises ValueError if the command line already
    has the flag.
    """
    if any(word.partition("=")[0] == f"--{name}" for word in invocation.argv):
        raise ValueError(name)
    words = {"true": [f"--{name}"], "false": []}.get(value, [f"--{name}={value}"])
    return replace(invocation, argv=[*invocation.argv, *words])
