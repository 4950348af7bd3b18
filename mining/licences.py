import re
import tempfile
from collections.abc import Mapping

_NAME = re.compile(r"(?i)(un)?licen[cs]e([-.]\w+)*|copying(\.\w+)?")
_MOST_BYTES = 100_000


def detect(files: Mapping[str, bytes]) -> str:
    """The SPDX ids of the licence files at the top; `other` if none is recognised; nothing if there are none."""
    from identify.identify import license_id

    names, found = [name for name in files if _NAME.fullmatch(name)][:5], set()
    for name in names:
        with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
            file.write(files[name][:_MOST_BYTES].decode("utf-8-sig", errors="replace"))
            file.flush()
            found.add(license_id(file.name))
    return ", ".join(sorted(filter(None, found))) or ("other" if names else "")
