"""A result describes a whole setup. Change one thing in it, and it is another setup."""

import operator
from typing import Any, Literal, Self

from pydantic import Field

from fullbench.util.values import Value, digest_of
from sandboxes.agents import ConfiguredClient
from sandboxes.clients import CLIENTS
from sandboxes.protocol import Limits
from sandboxes.providers.protocol import Provider
from sandboxes.providers.table import get_provider

# What an attempt may spend when nobody has given a limit. Both are high enough to stop only a runaway.
DEFAULT_LIMIT_MICRODOLLARS = 20 * 10**6
# This one is for a model that has no prices, so that its cost cannot be counted.
DEFAULT_LIMIT_TOKENS = 20 * 10**6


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

    def get_provider(self) -> Provider:
        return get_provider(self.provider, self.endpoint, self.region, self.api)

    def get_tool(self) -> ConfiguredClient:
        return ConfiguredClient(CLIENTS[self.client], self.effort, self.client_version, self.options)


class SetupFacts(Value):
    # CLIENT:MODEL, or a control's name.
    name: str
    # None for a control.
    agent: AgentFacts | None
    image_definitions: tuple[str, ...]
    limits: tuple[Limits, ...]
    agent_seconds: int
    limit_microdollars: int | None
    # These two are left out of the JSON while they are empty, so that stored setups keep their digests.
    is_default_limit: bool = Field(default=False, exclude_if=operator.not_)
    limit_tokens: int | None = Field(default=None, exclude_if=operator.not_)

    @property
    def digest(self) -> str:
        return digest_of(self)

    @property
    def identity(self) -> str:
        """A digest that leaves out default limits, so that work which was done with no limit is still recognised."""
        return digest_of(self._without_default_limits())

    @property
    def chosen_limit(self) -> int | None:
        """The limit in microdollars, if a person gave it for the run or for the key."""
        return None if self.is_default_limit else self.limit_microdollars

    def with_default_limit(self, is_priced: bool) -> Self:
        """Returns the setup with a limit in dollars, or else in tokens, unless it has that limit already."""
        if not is_priced:
            return self.model_copy(update={"limit_tokens": self.limit_tokens or DEFAULT_LIMIT_TOKENS})
        if self.limit_microdollars:
            return self
        return self.model_copy(update={"limit_microdollars": DEFAULT_LIMIT_MICRODOLLARS, "is_default_limit": True})

    def _without_default_limits(self) -> Self:
        limits: dict[str, Any] = {"limit_microdollars": self.chosen_limit, "is_default_limit": False}
        if self.limit_tokens == DEFAULT_LIMIT_TOKENS:
            limits["limit_tokens"] = None
        return self.model_copy(update=limits)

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
        """A digest of all but its default limits and its names. A control is nothing but its name."""
        if not self.steps:
            return self.digest
        names: dict[str, Any] = {"name": True, "steps": {"__all__": {"name"}}}
        return digest_of(self._without_default_limits().model_dump(mode="json", exclude=names))
