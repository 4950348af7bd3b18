"""The admin page on which staff keep the model catalogue."""

from typing import Any

from django.contrib import admin
from django.db.models import URLField
from django.http import HttpRequest

from benchmarks.runs.models import CatalogueEntry
from fullbench import hooks


@admin.register(CatalogueEntry)
class CatalogueAdmin(admin.ModelAdmin[CatalogueEntry]):
    list_display = ["model", "provider", "upstream", "effort", "input_price", "output_price", "cutoff"]
    list_filter = ["provider", "access_class", "is_withdrawn"]
    formfield_overrides = {URLField: {"assume_scheme": "https"}}
    search_fields = ["model"]

    def save_model(self, request: HttpRequest, obj: CatalogueEntry, form: Any, change: bool) -> None:
        """Saves a catalogue entry, and announces it if it is a new model that public runs can use."""
        super().save_model(request, obj, form, change)
        if not change and CatalogueEntry.objects.on_offer().filter(pk=obj.pk).exists():
            for announce in hooks.on_new_model:
                announce(obj)
