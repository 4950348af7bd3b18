"""Runs coding clients in an agent's sandbox, whose only network is the gateway and any approved hosts.

with open_runner(workbench, [client]) as runner:
    result = runner.run(client, session, prompt, seconds=1800)
    patch = runner.agent_sandbox.capture().stdout
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from fullbench.host import http
from fullbench.util.values import digest_of
from sandboxes import agent_files, project_packages
from sandboxes.agent_files import Context
from sandboxes.clients import BUILT_IN_CLIENTS, installer
from sandboxes.clients.manifests.client import ManifestClient
from sandboxes.clients.protocol import CA_BUNDLE_DIR, CLIENT_DIR, PROMPT_MARK, Client, Invocation
from sandboxes.conversations.recorder import Recorder
from sandboxes.gateway import server
from sandboxes.gateway.session import GatewaySession
from sandboxes.gateway.traffic import Traffic
from sandboxes.network import proxy
from sandboxes.protocol import DEFAULT_VARIABLES, Command, CommandOutput, CommandResult, StopReason
from sandboxes.providers.conditions import Condition
from sandboxes.providers.protocol import WireFormat
from sandboxes.workbench.base import AgentSandbox, Workbench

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
    """A client with the reasoning effort, version, options and context that it is to run with."""

    client: Client
    effort: str = ""
    # If empty, the version that we pin.
    version: str = ""
    options: Mapping[str, str] = field(default_factory=dict)
    # If None, the client is kept from reading the task's own agent files, and is given none.
    context: Context | None = None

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
                invocation = replace(invocation, variables={**invocation.variables, name: value})
        if self.context or isinstance(self.client, ManifestClient):
            return self.client.with_context(invocation, self.context.server_settings() if self.context else {})
        return invocation

    def layers(self, mount_point: str) -> dict[str, Path]:
        """Returns the layers of the client and its MCP servers, and installs any that is missing. Raises BuildFailed.

        `mount_point` is for a built-in client. Any other has a fixed one.
        """
        layers = self.context.layers() if self.context else {}
        if isinstance(self.client, ManifestClient):
            return layers | self.client.layers()
        return layers | installer.client_layers(BUILT_IN_CLIENTS[self.client.name], self.version, mount_point)

    def hidden_paths(self, bench: Workbench) -> list[str]:
        """Returns the paths that are moved out of the work tree while the client runs."""
        whole = list(self.client.hidden_paths)
        # A built-in client with no context is told not to read the others.
        if not self.context and not isinstance(self.client, ManifestClient):
            return whole
        with bench.trees.files(bench.base) as files:
            outside = (path for path in files if path.partition("/")[0] not in whole)
            return whole + agent_files.find_displaced(outside, self.client.conventions.all_patterns, self.context)


@dataclass(frozen=True)
class ClientRunner:
    """An agent's sandbox with its clients installed, in which they take turns on one work tree."""

    bench: Workbench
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

        The result's standard output is the transcript. The gateway is served for `session` while the client runs, and
        the client's context takes the place of the task's agent files. The client is stopped after `seconds`, or when
        the gateway session asks for that.
        """
        sandbox = self.agent_sandbox.sandbox
        wire = session.route.provider.wire
        invocation = configured.invocation(session.route.model, session.token, wire)
        output = printed = output or CommandOutput()
        stdin = prompt
        if isinstance(configured.client, ManifestClient):
            session.listeners.append(Recorder(wire, output.stdout))
            printed = CommandOutput(stderr=output.stderr)
            invocation, stdin = _place_prompt(invocation, prompt, configured.client)
        program, *arguments = invocation.argv
        agent_files.write_home_files(sandbox, invocation.files)
        with (
            agent_files.swap_files(sandbox, configured.hidden_paths(self.bench), configured.context),
            server.serve_gateway(session, seconds) as socket,
        ):
            command = Command(
                [program.replace(CLIENT_DIR, self.mount_points[configured.versioned_dir]), *arguments],
                {**self.variables, **invocation.variables},
                stdin=stdin.encode(),
                seconds=seconds,
                ports={**self.ports, server.PORT: socket},
                stop=session.should_stop,
                output=printed,
            )
            result = self.agent_sandbox.run(command)
        if printed is output:
            return result
        return replace(result, stdout=bytes(output.stdout), stderr=result.stdout + result.stderr)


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
        layers |= configured.layers(mount_points[configured.versioned_dir])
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
        manifests = [each.client.manifest for each in clients if isinstance(each.client, ManifestClient)]
        ignored = [*agent_sandbox.ignored, *(pattern for manifest in manifests for pattern in manifest.ignore)]
        yield ClientRunner(bench, replace(agent_sandbox, ignored=ignored), variables, ports, mount_points)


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
    if isinstance(configured.client, ManifestClient):
        # The manifest decides its invocation, less the scripts of ours that only start it.
        return digest_of([configured.client.digest, wire, prompt_template])
    return digest_of([invocation.argv, invocation.variables, prompt_template])


def _place_prompt(invocation: Invocation, prompt: str, client: ManifestClient) -> tuple[Invocation, str]:
    """Returns the invocation with the prompt wherever its manifest asks for it, and what goes to standard input."""
    # No argument may start with a dash that the prompt put there, or it could be read as an option.
    as_argument = f" {prompt}" if prompt.startswith("-") else prompt
    placed = Invocation(
        [word.replace(PROMPT_MARK, as_argument) for word in invocation.argv],
        {name: value.replace(PROMPT_MARK, prompt) for name, value in invocation.variables.items()},
        {path: prompt if text == PROMPT_MARK else text for path, text in invocation.files.items()},
    )
    manifest = client.manifest
    has_place = manifest.uses("prompt") or manifest.uses("prompt_file")
    return placed, "" if has_place and manifest.protocol != "acp" else prompt


def _needs_ca_bundle(configured: ConfiguredClient) -> bool:
    variables = configured.invocation("", "", configured.client.wires[0]).variables
    return any(CA_BUNDLE_DIR in value for value in variables.values())
