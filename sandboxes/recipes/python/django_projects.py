"""A Django project's tests need its settings, which its own runner would have named."""

import re
from collections.abc import Mapping

from sandboxes.recipes.project_files import read_text
from sandboxes.recipes.python import layout

VARIABLE = "DJANGO_SETTINGS_MODULE"
_NAMED = re.compile(rf"""{VARIABLE}["']?\]?\s*[=,]\s*["']?([A-Za-z_][\w.]*)["']?\)?\s*$""", re.MULTILINE)
_PLACES = ("tox.ini", "runtests.py", "tests/runtests.py", "manage.py", "src/manage.py")


def settings_module(files: Mapping[str, bytes]) -> str:
    """Nothing if pytest's own settings, or a conftest.py, see to it."""
    own = (layout.settings_copy(files)[1], files.get("conftest.py", b""), files.get("tests/conftest.py", b""))
    sees_to_it = any(re.search(rf"{VARIABLE}|--ds\b|settings\.configure".encode(), each) for each in own)
    # tox.ini may be pytest's settings, and name it only for tox.
    if sees_to_it and not re.search(rb"(?m)^[ \t]*setenv\b", own[0]):
        return ""
    return next((found[1] for place in _PLACES if (found := _NAMED.search(read_text(files, place)))), "")
