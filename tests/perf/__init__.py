"""The benchmarks that `make bench` runs. Each prints its figures beside a baseline from the same run. None is a test."""

import os
import tempfile
from pathlib import Path

import django


def with_django(measure):
    """Calls a function with a scratch folder, under the tests' settings and with a data folder of its own."""
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    with tempfile.TemporaryDirectory() as folder:
        from django.conf import settings

        settings.GIT_MIRRORS = [f"https://github.com/={Path(folder).as_uri()}/mirrors/"]
        measure(Path(folder))
