from django.contrib import admin

from benchmarks.runs.models import CatalogueEntry


@admin.register(CatalogueEntry)
class CatalogueAdmin(admin.ModelAdmin[CatalogueEntry]):
    list_display = ["model", "provider", "effort", "input_price", "output_price", "cutoff"]
    list_filter = ["provider"]
    search_fields = ["model"]
