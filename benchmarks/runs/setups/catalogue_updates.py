"""Brings the catalogue up to date from a source of models and prices, and keeps whatever staff have edited."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from decimal import Decimal

from django.core.exceptions import ValidationError
from django.db import transaction

from benchmarks.runs.catalogue import CatalogueEntry
from benchmarks.runs.setups import shipped_models
from benchmarks.runs.setups.model_sources import Fields


@dataclass
class Update:
    """What an update does to one entry. Values are text, and an empty one is unknown."""

    entry: CatalogueEntry
    is_new: bool
    # The old and the new value of each field that changes.
    changed: dict[str, tuple[str, str]] = field(default_factory=dict)
    # The value that staff gave, and the source's, of each field that is kept although they differ.
    kept: dict[str, tuple[str, str]] = field(default_factory=dict)


def plan_updates(source: Iterable[Fields]) -> list[Update]:
    """Returns the entries that a source would add or change, unsaved. Shipped models that are missing are added too."""
    shipped = {(fields["provider"], fields["model"]): fields for fields in shipped_models.read_entries()}
    stated = {(fields["provider"], fields["model"]): fields for fields in source}
    entries = {(entry.provider, entry.model): entry for entry in CatalogueEntry.objects.filter(endpoint="")}
    updates = []
    for key in sorted(shipped.keys() | stated.keys()):
        if entry := entries.get(key):
            update = _plan_changes(entry, stated.get(key, {}), shipped.get(key))
        else:
            fields = shipped.get(key, {}) | stated.get(key, {})
            update = Update(CatalogueEntry(**fields, last_update=_as_texts(fields)), is_new=True)
        if (update.is_new or update.changed or update.kept) and _is_valid(update.entry):
            updates.append(update)
    return updates


@transaction.atomic
def apply_updates(updates: Iterable[Update]) -> None:
    for update in updates:
        if update.is_new:
            update.entry.save()
        elif update.changed:
            update.entry.save(update_fields=[*update.changed, "last_update"])


def _plan_changes(entry: CatalogueEntry, stated: Fields, shipped: Fields | None) -> Update:
    """Sets on the entry each stated field that staff have not edited. Of an entry that they added, none is set."""
    update = Update(entry, is_new=False)
    automatic = entry.last_update or (_as_texts(shipped) if shipped else None)
    was_edited = {
        name: automatic is None or _as_text(getattr(entry, name)) != automatic.get(name, "") for name in stated
    }
    if "cutoff" in stated:
        # A cutoff and its source go together.
        is_kept = was_edited["cutoff"] or entry.cutoff == stated["cutoff"]
        was_edited["cutoff_source"] = is_kept
    for name, value in stated.items():
        old, new = _as_text(getattr(entry, name)), _as_text(value)
        if old != new and not was_edited[name]:
            update.changed[name] = (old, new)
            setattr(entry, name, value)
        elif old != new and name != "cutoff_source":
            update.kept[name] = (old, new)
    entry.last_update = (automatic or {}) | {name: new for name, (_, new) in update.changed.items()}
    return update


def _is_valid(entry: CatalogueEntry) -> bool:
    try:
        entry.full_clean(exclude=["last_update"], validate_unique=False, validate_constraints=False)
    except ValidationError:
        return False
    return True


def _as_texts(fields: Fields) -> dict[str, str]:
    return {name: _as_text(value) for name, value in fields.items()}


def _as_text(value: object) -> str:
    if isinstance(value, Decimal | int):
        return f"{Decimal(value).normalize():f}"
    return str(value or "")
