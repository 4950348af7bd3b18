"""The facts that define a setup: its client, model, route and limits. Changing any of them makes another setup.

These values are stored, hashed and published, so their fields are never renamed.
"""

import operator
from typing import Any, Literal, Self

from pydantic import Field

from fullbench.util.values import Value, digest_of
from sandboxes.protocol import Limits
from sandboxes.providers.protocol import Provider
from sandboxes.providers.table import get_provider

# What an attempt may spend when nobody has given a limit. Both are high enough to stop only a runaway.
DEFAULT_LIMIT_MICRODOLLARS = 20 * 10**6
# The limit in tokens is for a model that has no prices, whose cost cannot be counted.
DEFAULT_LIMIT_TOKENS = 20 * 10**6


class AgentFacts(Value):
    """A client and a model, with the route and the terms on which the model is reached."""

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
    # The rest are left out of the JSON while they are empty, so that stored setups keep their digests.
    # The format that the client speaks, if that is not the provider's usual one.
    wire: str = Field(default="", exclude_if=operator.not_)
    # For a client that a manifest describes: the digest of that manifest with its lock and its files.
    manifest_digest: str = Field(default="", exclude_if=operator.not_)
    # The manifest as YAML, only if the client is a workspace's own.
    own_manifest: str = Field(default="", exclude_if=operator.not_)


class StepFacts(AgentFacts):
    """The facts of one step of a setup: its client and model, plus settings such as an endpoint, options or prompt.

    Only an evaluation can give those extra settings, and a snapshot never holds them.
    """

    name: str = ""
    endpoint: str = ""
    region: str = ""
    # The format of a compatible endpoint. For Copilot it is `responses`, or empty for chat completions.
    api: str = ""
    options: dict[str, str] = {}
    # A template with {{task}} and {{previous}} to fill in. If it is empty, the standard prompt is used.
    prompt: str = ""
    # The digest of the stored context that the client is given, and a phrase that says what is in it.
    context: str = Field(default="", exclude_if=operator.not_)
    context_summary: str = Field(default="", exclude_if=operator.not_)

    def get_provider(self) -> Provider:
        return get_provider(self.provider, self.endpoint, self.region, self.api or self.wire)


class SetupFacts(Value):
    """Everything about an entrant that can change its results."""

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
        """A digest of the setup without its default cost and token limits.

        Leaving those out lets the setup match results that were recorded when no default limit applied.
        """
        return digest_of(self._without_default_limits())

    @property
    def portable_identity(self) -> str:
        """The setup's `identity` without its images and sandbox limits, which belong to the tasks.

        It is the same on every version of a benchmark, and on every member of a suite.
        """
        return self.model_copy(update={"image_definitions": (), "limits": ()}).identity

    @property
    def chosen_limit(self) -> int | None:
        """The cost limit in microdollars if a person set it, for the run or for the key, or else None."""
        return None if self.is_default_limit else self.limit_microdollars

    def with_default_limit(self, is_priced: bool) -> Self:
        """Returns the setup with the default cost limit added, or the default token limit if `is_priced` is False.

        If the setup already has the limit that would be added, its existing value is kept.
        """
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

    @property
    def has_own_agent(self) -> bool:
        """True if its client is a workspace's own, whose package could hold the answers."""
        return self.agent is not None and bool(self.agent.own_manifest)

    def all_steps(self) -> tuple[StepFacts, ...]:
        """Returns the setup's steps: none for a control, several for a pipeline, and otherwise one."""
        return (StepFacts(**dict(self.agent)),) if self.agent else ()

    def approved_hosts(self) -> tuple[str, ...]:
        """Returns the hosts that the agent may reach. Only an evaluation can approve any."""
        return ()


class EvaluatedFacts(SetupFacts):
    """The facts of an evaluation's setup, which may be a pipeline of several steps.

    The `agent` field describes the last step. The fields for images and sandbox limits are empty, since those belong to
    the task, whose identity is part of each cell's identity.
    """

    steps: tuple[StepFacts, ...]
    hosts: tuple[str, ...]

    def all_steps(self) -> tuple[StepFacts, ...]:
        return self.steps

    def approved_hosts(self) -> tuple[str, ...]:
        return self.hosts

    @property
    def identity(self) -> str:
        """A digest of the setup without its default limits, its own name and the names of its steps.

        A control's digest does include its name, since nothing else tells one control from another.
        """
        if not self.steps:
            return self.digest
        names: dict[str, Any] = {"name": True, "steps": {"__all__": {"name"}}}
        return digest_of(self._without_default_limits().model_dump(mode="json", exclude=names))
