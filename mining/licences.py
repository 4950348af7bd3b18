"""Identifies a repository's licence, which is shown with its published tasks."""

import re
import tempfile
from collections.abc import Mapping

_LICENCE_FILE = re.compile(r"(?i)(un)?licen[cs]e([-.]\w+)*|copying(\.\w+)?")
_MAX_FILES = 5
_MAX_BYTES = 100_000


def detect(files: Mapping[str, bytes]) -> str:
    """Identifies the licences in a repository's top-level licence files, and returns their SPDX ids, joined by commas.

    `files` maps each path to its content. Returns "other" if no licence is recognised, and "" if there is no licence
    file.
    """
    # This is slow to load.
    from identify.identify import license_id

    paths = [path for path in files if _LICENCE_FILE.fullmatch(path)][:_MAX_FILES]
    if not paths:
        return ""
    ids = set()
    for path in paths:
        with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
            file.write(files[path][:_MAX_BYTES].decode("utf-8-sig", errors="replace"))
            file.flush()
            ids.add(license_id(file.name))
    return ", ".join(sorted(filter(None, ids))) or "other"
