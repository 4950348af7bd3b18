"""The tools that list, add, check and remove a workspace's coding clients."""

from typing import Annotated

from pydantic import Field

from benchmarks.runs.adding_clients import actions
from benchmarks.tools.settings import Yaml
from fullbench.agent_api.registry import WRITE, tool
from fullbench.agent_api.tool_types import Done, Listing, Name, PageNumber, Untrusted, paginate, untrusted
from fullbench.util.values import Value
from fullbench.workspaces.api_tokens import Caller
from fullbench.workspaces.models import Role


class Agent(Value):
    name: str
    version: str
    apis: tuple[str, ...]
    origin: str = Field(description="shipped, own, or pinned (another version of a shipped one)")
    state: str = Field(description="ready, installing or failed")
    trouble: Untrusted | None


@tool("Account")
def list_agents(caller: Caller, page: PageNumber = 1) -> Listing[Agent]:
    """Lists the coding clients that a run or an evaluation can name. Poll it after adding or checking one."""
    return paginate(actions.list_clients(caller.member), page, _describe)


@tool("Account", Role.OWNER, WRITE, "agents.add")
def add_agent(caller: Caller, manifest: Annotated[Yaml, Field(description="get_file_schemas has its keys.")]) -> Done:
    """Installs a coding client from its manifest, and checks it on a scripted model, for free."""
    return Done(message=f"{actions.add_client(caller.member, manifest, 'The manifest')} is queued. Poll list_agents.")


@tool("Account", Role.OWNER, WRITE, "agents.pin")
def add_agent_version(caller: Caller, name: Name, version: Name) -> Done:
    """Installs another version of a shipped client, for an evaluation's `version`."""
    return Done(message=f"{actions.pin_version(caller.member, name, version)} is queued. Poll list_agents.")


@tool("Account", Role.OWNER, WRITE, "agents.check")
def check_agent(caller: Caller, name: Name) -> Done:
    """Checks an added client again on a scripted model, for free."""
    return Done(message=f"{actions.queue_check(caller.member, name)} is queued. Poll list_agents.")


@tool("Account", Role.OWNER, WRITE, "agents.remove", is_destructive=True)
def remove_agent(caller: Caller, name: Name) -> Done:
    """Removes every version of an added client. Its results are kept, and its unfinished attempts fail."""
    actions.remove_client(caller.member, name)
    return Done(message="It is removed.")


def _describe(client: actions.ClientSummary) -> Agent:
    trouble = " ".join(filter(None, [client.problem, *client.warnings]))
    fields = client.model_dump(include={"name", "version", "apis", "origin", "state"})
    return Agent(**fields, trouble=untrusted(trouble) if trouble else None)
