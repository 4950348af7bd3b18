from collections.abc import Callable

from django.http import HttpResponse
from django.urls import path

from publishing import keyring, views

_OF_A_VERSION: list[tuple[str, Callable[..., HttpResponse], str]] = [
    ("", views.page, "page"),
    ("/snapshot.json", views.snapshot, "snapshot"),
    ("/blobs/<slug:digest>", views.blob, "blob"),
]
urlpatterns = [
    path("", views.index, name="home"),
    path("b", views.index, name="pages"),
    *(
        path(f"{prefix}{route}", view, name=name)
        for prefix in ("b/<slug:address>", "b/<slug:address>/v/<int:number>")
        for route, view, name in _OF_A_VERSION
    ),
    path(keyring.KEYS_PATH, views.keys, name="keys"),
]
