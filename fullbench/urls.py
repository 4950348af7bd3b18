from django.contrib import admin
from django.urls import include, path

urlpatterns = [
    path("admin/", admin.site.urls),
    path("", include("fullbench.workspaces.urls")),
    path("", include("benchmarks.urls")),
    path("", include("publishing.urls")),
]
