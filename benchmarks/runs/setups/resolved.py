"""A setup that is ready to run: its facts, with the providers, prices and keys of its steps."""

from dataclasses import dataclass
from typing import Any

from benchmarks.runs.models import CatalogueEntry, Setup
from benchmarks.runs.setup_facts import SetupFacts, StepFacts
from sandboxes.agent_files import Context
from sandboxes.providers.pricing import Prices
from sandboxes.providers.protocol import Provider


@dataclass(frozen=True)
class ResolvedStep:
    """One client and model of a setup, with its provider and prices."""

    facts: StepFacts
    provider: Provider
    prices: Prices
    # None if the catalogue does not list the model.
    entry: CatalogueEntry | None = None
    # What a person should know about the step before paying for it.
    caution: str = ""
    context: Context | None = None

    @property
    def is_paid(self) -> bool:
        """True if the step calls a real provider, and so needs a key."""
        return self.facts.route != "scripted"

    @property
    def is_withdrawn(self) -> bool:
        return self.entry is not None and self.entry.is_withdrawn

    @property
    def is_free(self) -> bool:
        """True if no provider will bill for the step: it is scripted, or on a free tier that is still offered."""
        return not self.is_paid or (self.facts.access_class == "free_tier" and not self.is_withdrawn)


@dataclass(frozen=True)
class ResolvedSetup:
    """A setup with everything that is needed to make it an entrant of a run.

    A control has no steps, an evaluation's pipeline has several, and any other setup has one.
    """

    facts: SetupFacts
    steps: tuple[ResolvedStep, ...] = ()
    # The environment variables that hold its keys. If every key is stored in the workspace, these only name them.
    key_variables: tuple[str, ...] = ()
    key_is_stored: bool = False
    cutoff: str = ""
    cutoff_source: str = ""

    @property
    def name(self) -> str:
        return self.facts.name

    @property
    def is_paid(self) -> bool:
        """True if the setup calls a real provider, and so needs a key."""
        return any(step.is_paid for step in self.steps)

    @property
    def is_priced(self) -> bool:
        """True if every step has prices, so that the setup's cost can be counted."""
        return all(step.prices.can_be_capped for step in self.steps)

    @property
    def prices(self) -> Prices:
        """The prices of the last step."""
        return self.steps[-1].prices if self.steps else Prices()

    def as_model_fields(self) -> dict[str, Any]:
        """Returns the columns that an Entrant or a Probe takes from the setup, and stores the Setup if it is new."""
        setup, _ = Setup.objects.get_or_create(digest=self.facts.digest, defaults={"data": self.facts.as_json()})
        return {
            "setup": setup,
            "prices": self.prices.as_json(),
            "earlier_prices": [step.prices.as_json() for step in self.steps[:-1]],
            **self.key_fields(),
        }

    def key_fields(self) -> dict[str, Any]:
        """Returns the columns that tell a worker where to find the setup's keys."""
        return {"key_variable": " ".join(self.key_variables), "key_is_stored": self.key_is_stored}
