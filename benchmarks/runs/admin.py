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
        super().save_model(request, obj, form, change)
        for announce in (
            hooks.on_new_model if not change and CatalogueEntry.objects.on_offer().filter(pk=obj.pk) else []
        ):
            announce(obj)
