"""Gives an older publication its entry in the log and today's outline. Neither can be made in a migration."""

from contextlib import suppress
from typing import Any

from django.db import transaction

from fullbench.errors import Refusal
from fullbench.operations import install
from publishing.actions import summaries
from publishing.models import Publication
from publishing.signing import publication_log


def catch_up() -> None:
    behind = Publication.objects.filter(conclusion="")
    for publication in behind.order_by("published_at"):
        with transaction.atomic():
            publication.page.lock()
            if behind.filter(pk=publication.pk).exists():
                summaries.update_summary(publication)
                publication_log.append("publication", publication)
    for publication in Publication.objects.filter(entrant_names=""):
        # A damaged snapshot must not hold up the others, or an upgrade. `fullbench doctor` reports it.
        with suppress(Refusal), transaction.atomic():
            publication.page.lock()
            summaries.update_summary(publication)
            publication.page.change()


def after_migrating(plan: Any = None, **details: Any) -> None:
    if plan and install.is_current():
        catch_up()
