"""Finds the settings module of a Django project, which its own test runner would have set and pytest does not."""

import re
from collections.abc import Mapping

from sandboxes.recipes.project_files import read_text
from sandboxes.recipes.python import layout

SETTINGS_VARIABLE = "DJANGO_SETTINGS_MODULE"

_ASSIGNMENT = re.compile(rf"""{SETTINGS_VARIABLE}["']?\]?\s*[=,]\s*["']?([A-Za-z_][\w.]*)["']?\)?\s*$""", re.MULTILINE)
_FILES_THAT_SET_IT = ("tox.ini", "runtests.py", "tests/runtests.py", "manage.py", "src/manage.py")


def settings_module(files: Mapping[str, bytes]) -> str:
    """Returns the Django settings module that tox.ini, runtests.py or manage.py sets, to run the tests with.

    Returns an empty string if none of them sets one, or if pytest's settings or a conftest.py already configure
    Django.
    """
    if _is_configured_by_pytest(files):
        return ""
    for path in _FILES_THAT_SET_IT:
        if assignment := _ASSIGNMENT.search(read_text(files, path)):
            return assignment[1]
    return ""


def _is_configured_by_pytest(files: Mapping[str, bytes]) -> bool:
    _, pytest_settings = layout.pytest_settings(files)
    # tox.ini may hold pytest's settings, and set the variable only for tox.
    if re.search(rb"(?m)^[ \t]*setenv\b", pytest_settings):
        return False
    configures_django = re.compile(rf"{SETTINGS_VARIABLE}|--ds\b|settings\.configure".encode())
    contents = (pytest_settings, files.get("conftest.py", b""), files.get("tests/conftest.py", b""))
    return any(map(configures_django.search, contents))
