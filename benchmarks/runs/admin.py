from django.contrib import admin
from django.db.models import URLField

from benchmarks.runs.models import CatalogueEntry


@admin.register(CatalogueEntry)
class CatalogueAdmin(admin.ModelAdmin[CatalogueEntry]):
    list_display = ["model", "provider", "upstream", "effort", "input_price", "output_price", "cutoff"]
    list_filter = ["provider"]
    formfield_overrides = {URLField: {"assume_scheme": "https"}}
    search_fields = ["model"]
