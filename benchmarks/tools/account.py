"""The tools that report a workspace's credits, and the models that it can run."""

from django.urls import reverse
from pydantic import Field

from benchmarks import credentials
from benchmarks.runs.catalogue import CatalogueEntry
from benchmarks.runs.costs import billing
from benchmarks.runs.setups import scripted_models
from benchmarks.runs.setups.controls import CONTROLS
from fullbench.agent_api.registry import tool
from fullbench.agent_api.tool_types import Listing, PageNumber, paginate
from fullbench.credits import ledger, prices
from fullbench.host import site
from fullbench.provider_rows import PUBLIC_ROWS
from fullbench.util.values import Value
from fullbench.workspaces.api_tokens import Caller
from sandboxes.providers.pricing import Prices
from sandboxes.providers.table import PROVIDERS


class Credits(Value):
    balance: int
    prices: dict[str, int] = Field(
        description="In credits, which pay for sandboxes and not for tokens. A kernel pays the large_ prices."
    )
    quota_left: int = Field(description="Public attempts, this month. It does not bind the local workspace.")
    billing_url: str


class Offer(Value):
    entrant: str
    kind: str = Field(description="model, control, or made_up (free, and only for a demonstration)")
    provider: str | None = None
    has_key: bool = True
    cutoff: str | None = None
    prices: Prices | None = None


@tool("Account")
def get_credits(caller: Caller) -> Credits:
    """Returns the workspace's balance, the prices and its quota. Only a person can buy more."""
    workspace = caller.member.workspace
    return Credits(
        balance=ledger.balance(workspace),
        prices=prices.price_list(),
        quota_left=billing.quota_left(workspace),
        billing_url=site.origin() + reverse("billing", args=[workspace.pk]),
    )


@tool("Account")
def list_models(caller: Caller, page: PageNumber = 1) -> Listing[Offer]:
    """Lists the entrants that a run can have, with their cutoffs and prices, and whether the workspace has a key.

    A model also runs in any client of list_agents that speaks its provider's API.
    """
    workspace = caller.member.workspace
    with_keys = {name for name, provider in PROVIDERS.items() if credentials.has_key(workspace, provider)}
    offers = [
        Offer(
            entrant=f"{client}:{entry.model}",
            kind="model",
            provider=entry.provider,
            has_key=entry.provider in with_keys,
            cutoff=entry.cutoff or None,
            prices=entry.prices(),
        )
        for entry in CatalogueEntry.objects.on_offer()
        for client in entry.clients
    ]
    offers += [
        Offer(entrant=f"{row.client}:{model}", kind="made_up")
        for row in PUBLIC_ROWS.values()
        for model in scripted_models.MODELS
    ]
    offers += [Offer(entrant=name, kind="control") for name in CONTROLS]
    return paginate(offers, page, lambda offer: offer)
