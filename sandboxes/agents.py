"""Runs coding clients in an agent's sandbox, whose only network is the gateway and any approved hosts.

with open_runner(workbench, [client]) as runner:
    result = runner.run(client, session, prompt, seconds=1800)
    patch = runner.agent_sandbox.capture().stdout
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from fullbench.host import http
from fullbench.util.values import digest_of
from sandboxes import project_packages
from sandboxes.clients import installer
from sandboxes.clients.protocol import CA_BUNDLE_DIR, CLIENT_DIR, Client, Invocation
from sandboxes.gateway import server
from sandboxes.gateway.session import GatewaySession
from sandboxes.gateway.traffic import Traffic
from sandboxes.network import proxy
from sandboxes.protocol import DEFAULT_VARIABLES, OUT_DIR, Command, CommandOutput, CommandResult, Sandbox, StopReason
from sandboxes.providers.conditions import Condition
from sandboxes.providers.protocol import WireFormat
from sandboxes.workbench.base import AgentSandbox, Workbench

_HIDE_SCRIPT = f'for name; do if [ -e "$name" ]; then mv "$name" {OUT_DIR}; fi; done'
_RESTORE_SCRIPT = f'for name; do if [ ! -e "$name" ]; then mv "{OUT_DIR}/$name" .; fi; done'
# The exit codes with which a shell reports that a signal ended a process.
_SIGNAL_EXIT_CODES = range(129, 193)


@dataclass(frozen=True)
class AgentRun:
    """The results of an agent's work: that of running its client, and that of the command that captured its patch."""

    client: CommandResult
    # The patch is this result's standard output.
    capture: CommandResult


@dataclass(frozen=True)
class ConfiguredClient:
    """A client with the reasoning effort, version and options that it is to run with."""

    client: Client
    effort: str = ""
    # If empty, the version that we pin.
    version: str = ""
    options: Mapping[str, str] = field(default_factory=dict)

    @property
    def versioned_dir(self) -> str:
        """The folder at which this client is mounted when another client is the first in the same sandbox.

        The folder's name includes this client's name and version.
        """
        return f"{CLIENT_DIR}-{self.client.name}-{self.version or self.client.version}"

    def invocation(self, model: str, token: str, wire: WireFormat) -> Invocation:
        """Returns the command line and environment variables that start the client with its options.

        An option whose name is in capitals becomes an environment variable. Raises ValueError, with the option's name,
        if Fullbench already sets that option itself.
        """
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
    """An agent's sandbox with its clients installed, in which they take turns on one work tree."""

    agent_sandbox: AgentSandbox
    variables: Mapping[str, str]
    ports: Mapping[int, Path]
    # The folder that each client is mounted at, by its `versioned_dir`.
    mount_points: Mapping[str, str]

    def run(
        self,
        configured: ConfiguredClient,
        session: GatewaySession,
        prompt: str,
        seconds: float,
        output: CommandOutput | None = None,
    ) -> CommandResult:
        """Runs a client on a prompt in the agent's sandbox, and returns the result of the client's command.

        The gateway is served for `session` while the client runs, and the client's `hidden_paths` are moved out of
        the work tree. The client is stopped after `seconds`, or when the gateway session asks for that.
        """
        sandbox = self.agent_sandbox.sandbox
        invocation = configured.invocation(session.route.model, session.token, session.route.provider.wire)
        program, *arguments = invocation.argv
        with _hide_paths(sandbox, configured.client), server.serve_gateway(session, seconds) as socket:
            command = Command(
                [program.replace(CLIENT_DIR, self.mount_points[configured.versioned_dir]), *arguments],
                {**self.variables, **invocation.variables},
                stdin=prompt.encode(),
                seconds=seconds,
                ports={**self.ports, server.PORT: socket},
                stop=session.should_stop,
                output=output,
            )
            return self.agent_sandbox.run(command)


@contextmanager
def open_runner(
    bench: Workbench, clients: Sequence[ConfiguredClient], approved: Mapping[str, bool] | None = None
) -> Iterator[ClientRunner]:
    """Opens an agent's sandbox on the workbench's base tree, and yields a runner for these clients in it.

    The clients are installed first if necessary. `approved` lists the hosts that the agent may reach, as
    `proxy.serve_agent_proxy` takes them. If there are any, a proxy to them is served, which blocks downloads of the
    project's published packages.
    """
    mount_points = {configured.versioned_dir: configured.versioned_dir for configured in clients}
    mount_points[clients[0].versioned_dir] = CLIENT_DIR
    layers: dict[str, Path] = {}
    for configured in clients:
        layers |= installer.client_layers(configured.client, configured.version, mount_points[configured.versioned_dir])
    variables = dict(bench.harness.variables)
    ports = {}
    with ExitStack() as stack:
        if approved:
            layers[CA_BUNDLE_DIR] = proxy.ca_bundle_folder()
            variables |= proxy.proxy_variables(CA_BUNDLE_DIR) | {"no_proxy": "127.0.0.1", "NO_PROXY": "127.0.0.1"}
            with bench.trees.files(bench.base) as files:
                packages = project_packages.find_packages(files)
            ports[proxy.PORT] = stack.enter_context(proxy.serve_agent_proxy(approved, packages.are_named_in))
        elif any(map(_needs_ca_bundle, clients)):
            layers[CA_BUNDLE_DIR] = http.ca_bundle_file().parent
        agent_sandbox = stack.enter_context(bench.open_agent_sandbox(layers))
        yield ClientRunner(agent_sandbox, variables, ports, mount_points)


def provider_failure(traffic: Traffic, client: CommandResult, seconds: int) -> str:
    """Returns an error message if a try ended because its provider failed, or an empty string otherwise.

    The decision rests mainly on the gateway's record, `traffic`, because a client's exit code cannot show who was to
    blame. `seconds` is the agent's time limit.
    """
    if not traffic.answered:
        return traffic.last_error or "The provider never answered."
    was_killed_by_agent = client.exit_code in _SIGNAL_EXIT_CODES and not client.stopped
    if traffic.provoked or was_killed_by_agent:
        return ""
    # A client ends with an error when its own request gets an unknown one. If it went on, the request was the agent's.
    ended_with_error = client.exit_code != 0 and not client.stopped
    was_client_request = traffic.last_condition != Condition.UNKNOWN_ERROR or ended_with_error
    passed_resource_limit = client.stopped not in (None, StopReason.ASKED, StopReason.TIME)
    if traffic.ended_in_condition and was_client_request and not passed_resource_limit:
        return traffic.last_error
    lost_a_tenth_of_its_time = traffic.lost_milliseconds > seconds * 100
    if client.stopped == StopReason.TIME and lost_a_tenth_of_its_time:
        return f"The agent ran out of time after losing {traffic.lost_milliseconds // 1000} s to the provider's errors."
    return ""


def configuration_digest(configured: ConfiguredClient, model: str, wire: WireFormat, prompt_template: str) -> str:
    """Returns the digest of a client's command line, variables and prompt, which is part of a setup's identity."""
    invocation = configured.invocation(model, "TOKEN", wire)
    return digest_of([invocation.argv, invocation.variables, prompt_template])


def _needs_ca_bundle(configured: ConfiguredClient) -> bool:
    variables = configured.invocation("", "", configured.client.wires[0]).variables
    return any(CA_BUNDLE_DIR in value for value in variables.values())


@contextmanager
def _hide_paths(sandbox: Sandbox, client: Client) -> Iterator[None]:
    """Moves the client's `hidden_paths` out of the work tree for the length of the block."""
    if client.hidden_paths:
        sandbox.run(Command(["sh", "-c", _HIDE_SCRIPT, "hide", *client.hidden_paths]))
    yield
    if client.hidden_paths:
        sandbox.run(Command(["sh", "-c", _RESTORE_SCRIPT, "restore", *client.hidden_paths]))
