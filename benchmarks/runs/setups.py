"""A result describes a whole setup. Change one thing in it, and it is another setup."""

from typing import Literal

from fullbench.values import Value, digest_of
from sandboxes.agents import Tool
from sandboxes.clients import CLIENTS
from sandboxes.gateway.protocol import Provider
from sandboxes.gateway.providers import provider_at
from sandboxes.protocol import Limits


class AgentFacts(Value):
    client: str
    client_version: str
    provider: str
    # `official` is the provider's own origin. `operator` is one that the operator set in its place.
    route: Literal["official", "operator", "scripted"]
    model: str
    effort: str
    configuration_digest: str
    access_class: Literal["api_key", "subscription", "free_tier", "none"]
    offer: str = ""
    terms_checked: str | None = None
    upstream: str = ""


class StepFacts(AgentFacts):
    """With what only an evaluation can set. None of that has a place in a snapshot."""

    name: str = ""
    endpoint: str = ""
    region: str = ""
    # The format of a compatible endpoint. For Copilot it is `responses`, or empty for chat completions.
    api: str = ""
    options: dict[str, str] = {}
    # With {{task}} and {{previous}} to fill in. If empty, it is the one of public runs.
    prompt: str = ""

    def its_provider(self) -> Provider:
        return provider_at(self.provider, self.endpoint, self.region, self.api)

    def its_tool(self) -> Tool:
        return Tool(CLIENTS[self.client], self.effort, self.client_version, self.options)


class SetupFacts(Value):
    # CLIENT:MODEL, or a control's name.
    name: str
    # None for a control.
    agent: AgentFacts | None
    image_definitions: tuple[str, ...]
    limits: tuple[Limits, ...]
    agent_seconds: int
    limit_microdollars: int | None

    @property
    def digest(self) -> str:
        return digest_of(self)

    @property
    def is_scripted(self) -> bool:
        return self.agent is not None and self.agent.route == "scripted"

    def all_steps(self) -> tuple[StepFacts, ...]:
        return (StepFacts(**dict(self.agent)),) if self.agent else ()


class EvaluatedFacts(SetupFacts):
    """An evaluation's. Its agent is its last step, and images and limits are left to its tasks."""

    steps: tuple[StepFacts, ...]
    hosts: tuple[str, ...]

    def all_steps(self) -> tuple[StepFacts, ...]:
        return self.steps

    @property
    def identity(self) -> str:
        """A digest of all but what it and its steps are called. A control is nothing but its name."""
        if not self.steps:
            return self.digest
        return digest_of(self.model_dump(mode="json", exclude={"name": True, "steps": {"__all__": {"name"}}}))
