"""The catalogue of language models, with their prices and training cutoffs. Staff keep it in the admin."""

from typing import Any, Self

from django.core.exceptions import ValidationError
from django.core.validators import MinValueValidator, RegexValidator
from django.db import models
from django.db.models import Q

from benchmarks.scoring.inputs import cutoff_date
from fullbench.errors import Refusal
from fullbench.host import remote_hosts
from sandboxes.clients import CLIENTS
from sandboxes.clients.manifests.client import ManifestClient
from sandboxes.clients.protocol import Client
from sandboxes.providers.pricing import Prices, Rates
from sandboxes.providers.table import COMPATIBLE, PROVIDERS, PUBLIC_PROVIDERS, get_provider


def provider_choices() -> list[tuple[str, str]]:
    return [*((name, provider.title) for name, provider in PROVIDERS.items()), (COMPATIBLE, "A compatible endpoint")]


def _price_field(help_text: str = "") -> Any:
    return models.DecimalField(
        max_digits=12, decimal_places=6, null=True, blank=True, validators=[MinValueValidator(0)], help_text=help_text
    )


class CatalogueQuerySet(models.QuerySet["CatalogueEntry"]):
    def public(self) -> Self:
        """Returns the entries that a public benchmark allows, including withdrawn ones."""
        return self.filter(provider__in=PUBLIC_PROVIDERS, access_class=CatalogueEntry.Access.API_KEY)

    def on_offer(self) -> Self:
        """Returns the entries that a new public run can have."""
        return self.public().filter(is_withdrawn=False).exclude(clients=[])


class CatalogueEntry(models.Model):
    """One model at one provider, with its prices, its training cutoff and the terms on which it is offered."""

    class Access(models.TextChoices):
        API_KEY = "api_key", "API key"
        SUBSCRIPTION = "subscription", "subscription"
        FREE_TIER = "free_tier", "free tier"

    provider = models.CharField(max_length=40, choices=provider_choices)
    endpoint = models.CharField(max_length=300, blank=True, help_text="For a compatible endpoint: its address.")
    model = models.CharField(max_length=200, help_text="Its full id, as the provider's API takes it.")
    clients = models.JSONField(
        default=list,
        blank=True,
        help_text='The clients that forms suggest it in, such as ["codex"]. With none, it is only for evaluations.',
    )
    effort = models.CharField(max_length=20, blank=True, validators=[RegexValidator(r"^[a-z]+\Z", "Such as high.")])
    upstream = models.CharField(max_length=80, blank=True, help_text="For OpenRouter: the slug of the one provider.")
    input_price = _price_field("US dollars for a million tokens. Leave it empty if unknown.")
    cache_read_price = _price_field()
    cache_write_price = _price_field()
    cache_write_hour_price = _price_field("For a cache that lasts an hour.")
    output_price = _price_field()
    long_after = models.PositiveIntegerField(
        null=True, blank=True, help_text="A request with more prompt tokens than this takes the prices below."
    )
    long_input_price = _price_field()
    long_cache_read_price = _price_field()
    long_cache_write_price = _price_field()
    long_cache_write_hour_price = _price_field()
    long_output_price = _price_field()
    cutoff = models.CharField(
        max_length=10,
        blank=True,
        validators=[RegexValidator(r"^2\d{3}-(0[1-9]|1[0-2])(-[0-3]\d)?\Z", "Write YYYY-MM or YYYY-MM-DD.")],
        help_text="The training cutoff, only if it is documented.",
    )
    cutoff_source = models.URLField(blank=True)
    offer = models.CharField(max_length=200, blank=True, help_text="The plan or terms that these prices are of.")
    terms_checked = models.DateField(null=True, blank=True, help_text="Changing either makes another setup.")
    access_class = models.CharField(
        max_length=20, choices=Access, default=Access.API_KEY, blank=True, help_text="Public runs take only API keys."
    )
    offer_quotas = models.CharField(max_length=300, blank=True, help_text="Such as: 50 requests a day.")
    offer_source = models.URLField(blank=True, help_text="Where the offer is documented.")
    is_withdrawn = models.BooleanField(default=False, help_text="The offer is no longer available.")
    last_update = models.JSONField(
        null=True,
        editable=False,
        help_text="What `fullbench models --update` last set. A field that differs was edited.",
    )

    objects = CatalogueQuerySet.as_manager()

    class Meta:
        verbose_name_plural = "catalogue entries"
        ordering = ["provider", "model"]
        constraints = [
            models.UniqueConstraint(fields=["provider", "model", "endpoint"], name="one_entry_a_model"),
            models.CheckConstraint(
                condition=Q(cutoff="") | ~Q(cutoff_source=""),
                name="cutoff_has_source",
                violation_error_message="A cutoff needs the source that documents it.",
            ),
        ]

    def __str__(self) -> str:
        return self.model

    def clean(self) -> None:
        """Normalises the entry's fields, and raises ValidationError for a bad route, offer, endpoint or cutoff."""
        self.model = self.model.strip().lower()
        self.upstream = self.upstream.strip().lower()
        self.clients = [self.clients] if isinstance(self.clients, str) else self.clients or []
        self.access_class = self.access_class or self.Access.API_KEY
        errors = self._route_errors() | self._offer_errors()
        try:
            self.endpoint = self.endpoint and remote_hosts.parse_base_url(self.endpoint)
        except Refusal as refusal:
            errors["endpoint"] = refusal.message
        try:
            cutoff_date(self.cutoff or "2000-01")
        except ValueError:
            errors["cutoff"] = "There is no such day."
        if errors:
            raise ValidationError(errors)

    def prices(self) -> Prices:
        if self.access_class == self.Access.FREE_TIER:
            return Prices(**dict.fromkeys(Rates.model_fields, "0"))
        long_rates = self._rates("long_") if self.long_after else None
        return Prices(**dict(self._rates("")), long_after=self.long_after, long=long_rates)

    def can_run_in(self, client: Client) -> bool:
        """Returns whether a version's run may pair this model with a client, which must speak its provider's API."""
        if not self.clients or self.provider not in PROVIDERS:
            return False
        is_open_to_all = self.provider in PUBLIC_PROVIDERS or self.provider == client.provider
        return is_open_to_all and get_provider(self.provider, wires=client.wires).wire in client.wires

    def effort_in(self, client: Client) -> str:
        """Returns the model's usual effort, or an empty string if the client cannot ask for it."""
        is_known_to_fail = isinstance(client, ManifestClient) and self.effort not in client.efforts
        return "" if is_known_to_fail else self.effort

    def _route_errors(self) -> dict[str, str]:
        errors = {}
        speakers = [client for client in CLIENTS.values() if self.can_run_in(client)]
        allowed = [client.name for client in sorted(speakers, key=lambda client: client.provider != self.provider)]
        if allowed and not (isinstance(self.clients, list) and all(name in allowed for name in self.clients)):
            errors["clients"] = f'For this provider, write ["{allowed[0]}"].'
        if (self.provider == "openrouter") != bool(self.upstream):
            errors["upstream"] = "OpenRouter's models need one, and the others take none."
        if (self.provider == COMPATIBLE) != bool(self.endpoint):
            errors["endpoint"] = "A compatible endpoint needs one, and the others take none."
        return errors

    def _offer_errors(self) -> dict[str, str]:
        errors = {}
        if self.access_class == self.Access.FREE_TIER:
            if not (self.offer and self.offer_source and self.terms_checked):
                errors["access_class"] = "A free tier needs its offer's name, its source and the date that was checked."
            elif self.input_price or self.output_price:
                errors["access_class"] = "A free tier has no price."
        has_long_prices = self._rates("long_") != Rates()
        if bool(self.long_after) != has_long_prices:
            errors["long_after"] = "Give both this and its prices, or neither."
        return errors

    def _rates(self, prefix: str) -> Rates:
        prices = {kind: getattr(self, f"{prefix}{kind}_price") for kind in Rates.model_fields}
        return Rates(**{kind: f"{price.normalize():f}" for kind, price in prices.items() if price is not None})


def get_prices(provider: str, model: str) -> Prices:
    """Returns a model's prices, which are all unknown if the catalogue lacks it."""
    entry = CatalogueEntry.objects.filter(provider=provider, model=model).first()
    return entry.prices() if entry else Prices()
