"""Clients in an agent's sandbox, with the gateway and any approved hosts as their only ways out."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from fullbench.host import http
from fullbench.util.values import digest_of
from sandboxes import project_packages
from sandboxes.clients import installer
from sandboxes.clients.protocol import PLACE, TRUST, Client, Invocation
from sandboxes.gateway import server
from sandboxes.gateway.session import GatewaySession
from sandboxes.gateway.traffic import Traffic
from sandboxes.network import proxy
from sandboxes.protocol import DEFAULT_VARIABLES, OUT_DIR, Command, CommandOutput, CommandResult, Sandbox
from sandboxes.providers.protocol import WireFormat
from sandboxes.workbench.base import AgentSandbox, Workbench

_PUT_AWAY = f'for name; do if [ -e "$name" ]; then mv "$name" {OUT_DIR}; fi; done'
_PUT_BACK = f'for name; do if [ ! -e "$name" ]; then mv "{OUT_DIR}/$name" .; fi; done'
# How a shell reports a process that a signal ended.
_KILLED = range(129, 193)


@dataclass(frozen=True)
class AgentRun:
    client: CommandResult
    # The patch is this one's standard output.
    capture: CommandResult


@dataclass(frozen=True)
class ConfiguredClient:
    """A client, and how it is set."""

    client: Client
    effort: str = ""
    # If empty, the one that we pin.
    version: str = ""
    options: Mapping[str, str] = field(default_factory=dict)

    @property
    def place(self) -> str:
        return f"{PLACE}-{self.client.name}-{self.version or self.client.version}"

    def invocation(self, model: str, token: str, wire: WireFormat) -> Invocation:
        """An option in capitals is a variable. Raises ValueError, with its name, for one that is set already."""
        invocation = self.client.invocation(model, self.effort, server.URL, token, wire)
        for name, value in sorted(self.options.items()):
            if not name.isupper():
                invocation = self.client.with_option(invocation, name, value)
            elif name in invocation.variables or name in DEFAULT_VARIABLES:
                raise ValueError(name)
            else:
                invocation = Invocation(invocation.argv, {**invocation.variables, name: value})
        return invocation


@dataclass(frozen=True)
class ClientRunner:
    """An agent's sandbox, in which tools take turns on one work tree."""

    agent_sandbox: AgentSandbox
    variables: Mapping[str, str]
    ports: Mapping[int, Path]
    # By each tool's own place.
    places: Mapping[str, str]

    def run(
        self,
        tool: ConfiguredClient,
        session: GatewaySession,
        prompt: str,
        seconds: float,
        output: CommandOutput | None = None,
    ) -> CommandResult:
        invocation = tool.invocation(session.route.model, session.token, session.route.provider.wire)
        program, *arguments = invocation.argv
        with _hiding(self.agent_sandbox.sandbox, tool.client), server.serve_gateway(session, seconds) as socket:
            command = Command(
                [program.replace(PLACE, self.places[tool.place]), *arguments],
                {**self.variables, **invocation.variables},
                stdin=prompt.encode(),
                seconds=seconds,
                ports={**self.ports, server.PORT: socket},
                stop=session.over,
                output=output,
            )
            return self.agent_sandbox.sandbox.run(command)


@contextmanager
def open_runner(
    bench: Workbench, tools: Sequence[ConfiguredClient], approved: Mapping[str, bool] | None = None
) -> Iterator[ClientRunner]:
    """`approved` is as `proxy.approved_only` takes it."""
    places = {tool.place: tool.place for tool in tools} | {tools[0].place: PLACE}
    layers: dict[str, Path] = {}
    variables, ports = dict(bench.harness.variables), {}
    for tool in tools:
        layers |= installer.client_layers(tool.client, tool.version, places[tool.place])
    if approved or any(TRUST in str(tool.invocation("", "", tool.client.wires[0]).variables) for tool in tools):
        layers[TRUST] = proxy.authorities_folder() if approved else http.ca_bundle_file().parent
    with ExitStack() as stack:
        if approved:
            variables |= proxy.variables(TRUST) | dict.fromkeys(("no_proxy", "NO_PROXY"), "127.0.0.1")
            way_out = proxy.approved_only(approved, project_packages.of(bench).are_named_in)
            ports[proxy.PORT] = stack.enter_context(way_out)
        yield ClientRunner(stack.enter_context(bench.open_agent_sandbox(layers)), variables, ports, places)


def provider_failure(traffic: Traffic, client: CommandResult, seconds: int) -> str:
    """Why the provider, and not the agent, decided how this went; or nothing. Clients' exit codes cannot tell."""
    if not traffic.answered:
        return traffic.last_error or "The provider never answered."
    if traffic.provoked or (client.exit_code in _KILLED and not client.stopped):
        return ""
    # A client ends with an error when its own request gets an unknown one. If it went on, the request was the agent's.
    is_the_clients = traffic.last_condition != "unknown_error" or (client.exit_code != 0 and not client.stopped)
    if traffic.ended_in_condition and is_the_clients and client.stopped in (None, "asked", "time"):
        return traffic.last_error
    if client.stopped == "time" and traffic.lost_milliseconds > seconds * 100:
        return f"The agent ran out of time after losing {traffic.lost_milliseconds // 1000} s to the provider's errors."
    return ""


def configuration_digest(tool: ConfiguredClient, model: str, wire: WireFormat, prompt_template: str) -> str:
    invocation = tool.invocation(model, "TOKEN", wire)
    return digest_of([invocation.argv, invocation.variables, prompt_template])


@contextmanager
def _hiding(box: Sandbox, client: Client) -> Iterator[None]:
    if client.hidden:
        box.run(Command(["sh", "-c", _PUT_AWAY, "hide", *client.hidden]))
    yield
    if client.hidden:
        box.run(Command(["sh", "-c", _PUT_BACK, "restore", *client.hidden]))
