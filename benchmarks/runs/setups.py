"""A result describes a whole setup. Change one thing in it, and it is another setup."""

from typing import Literal

from fullbench.values import Value, digest_of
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
