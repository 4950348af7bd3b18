"""The WSGI application: Django, with the static files served in front of it."""

import os
from typing import Any

from django.conf import settings
from django.contrib.staticfiles import finders
from django.core.wsgi import get_wsgi_application
from servestatic import ServeStatic

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "fullbench.settings")


def _forbid_sniffing(headers: Any, path: str, url: str) -> None:
    headers["X-Content-Type-Options"] = "nosniff"


# ServeStatic wraps Django, since as Django middleware it would start an event loop for every request.
application = ServeStatic(get_wsgi_application(), add_headers_function=_forbid_sniffing, autorefresh=settings.DEBUG)
for finder in finders.get_finders():
    for storage in getattr(finder, "storages", {}).values():
        application.add_files(storage.location, settings.STATIC_URL)
