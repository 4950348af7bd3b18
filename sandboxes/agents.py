"""One client, run once in an agent's sandbox, with the gateway as its only way out."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from fullbench.values import digest_of
from sandboxes.clients import installing
from sandboxes.clients.protocol import Client
from sandboxes.gateway import server
from sandboxes.gateway.session import Session
from sandboxes.gateway.traffic import Traffic
from sandboxes.protocol import OUT, Command, Result, Sandbox
from sandboxes.workbench import Workbench

_PUT_AWAY = f'for name; do if [ -e "$name" ]; then mv "$name" {OUT}; fi; done'
_PUT_BACK = f'for name; do if [ ! -e "$name" ]; then mv "{OUT}/$name" .; fi; done'
# SIGHUP, SIGINT, SIGKILL and SIGTERM, as a shell reports them.
_KILLED = (129, 130, 137, 143)


@dataclass(frozen=True)
class AgentRun:
    client: Result
    # The patch is this one's standard output.
    capture: Result


def run_agent(bench: Workbench, client: Client, session: Session, effort: str, prompt: str, seconds: int) -> AgentRun:
    invocation = client.invocation(session.route.model, effort, server.URL, session.token)
    with bench.for_agent(installing.layers(client)) as box:
        with _hiding(box.sandbox, client), server.serving(session, seconds) as socket:
            command = Command(
                invocation.argv,
                {**bench.harness.variables, **invocation.variables},
                stdin=prompt.encode(),
                seconds=seconds,
                ports={server.PORT: socket},
                stop=session.over,
            )
            result = box.sandbox.run(command)
        return AgentRun(result, box.capture())


def provider_trouble(traffic: Traffic, client: Result, seconds: int) -> str:
    """Why the provider, and not the agent, decided how this went; or nothing. Clients' exit codes cannot tell."""
    if not traffic.answered:
        return traffic.last_error or "The provider never answered."
    if traffic.provoked or (client.exit_code in _KILLED and not client.stopped):
        return ""
    if traffic.ended_in_condition and client.stopped in (None, "asked", "time"):
        return traffic.last_error
    if client.stopped == "time" and traffic.lost_milliseconds > seconds * 100:
        return f"The agent ran out of time after losing {traffic.lost_milliseconds // 1000} s to the provider's errors."
    return ""


def configuration_digest(client: Client, model: str, effort: str, prompt_template: str) -> str:
    invocation = client.invocation(model, effort, server.URL, "TOKEN")
    return digest_of([invocation.argv, invocation.variables, prompt_template])


@contextmanager
def _hiding(box: Sandbox, client: Client) -> Iterator[None]:
    if client.hidden:
        box.run(Command(["sh", "-c", _PUT_AWAY, "hide", *client.hidden]))
    yield
    if client.hidden:
        box.run(Command(["sh", "-c", _PUT_BACK, "restore", *client.hidden]))
