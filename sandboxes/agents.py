"""One client, run once in an agent's sandbox, with the gateway as its only way out."""

from dataclasses import dataclass

from fullbench.values import digest_of
from sandboxes.clients import installing
from sandboxes.clients.protocol import Client
from sandboxes.gateway import server
from sandboxes.gateway.session import Session
from sandboxes.protocol import Command, Result
from sandboxes.workbench import Workbench


@dataclass(frozen=True)
class AgentRun:
    client: Result
    # The patch is this one's standard output.
    capture: Result


def run_agent(bench: Workbench, client: Client, session: Session, effort: str, prompt: str, seconds: int) -> AgentRun:
    invocation = client.invocation(session.route.model, effort, server.URL, session.token)
    with bench.for_agent(installing.layers(client)) as box:
        with server.serving(session) as socket:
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


def configuration_digest(client: Client, model: str, effort: str, prompt_template: str) -> str:
    invocation = client.invocation(model, effort, server.URL, "TOKEN")
    return digest_of([invocation.argv, invocation.variables, prompt_template])
