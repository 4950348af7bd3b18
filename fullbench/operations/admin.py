"""The admin page that shows the workers and the queue."""

from typing import Any

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import URLPattern, path

from fullbench.operations.models import Worker
from fullbench.operations.monitoring import queue_stats


@admin.register(Worker)
class WorkersAndQueue(admin.ModelAdmin[Worker]):
    """The read-only admin page of live and silent workers, and of the jobs of each kind."""

    def get_urls(self) -> list[URLPattern]:
        return [path("", self.admin_site.admin_view(self.changelist_view), name="operations_worker_changelist")]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        context = {
            "title": "Workers and queue",
            "workers": Worker.objects.all(),
            "live_ids": set(Worker.objects.live().values_list("pk", flat=True)),
            "queue": queue_stats.stats_by_kind(),
        }
        return render(request, "operations/workers.html", self.admin_site.each_context(request) | context)
