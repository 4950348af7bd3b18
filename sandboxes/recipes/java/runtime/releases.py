"""Recognises a release of the project that may hold the fix, by the classes in its jar. Runs in a sandbox."""

import io
import re
import zipfile
from collections.abc import Collection
from dataclasses import dataclass

# A jar with no entries.
EMPTY_JAR = b"PK\x05\x06" + bytes(18)

_ENOUGH_SHARED_CLASSES = 3
# A project whose version starts with one of these numbers has a placeholder for a version.
_PLACEHOLDERS = (99, 999, 9999)
_TOP_LEVEL_CLASS = re.compile(r"([\w/]+?)(?:Kt)?\.(?:class|java|kt)")


@dataclass(frozen=True)
class OwnReleases:
    """What tells the project's own jars from others, and its earlier releases from its later ones."""

    # The project's classes, such as org/acme/Calc.
    classes: Collection[str]
    # The version in the build files, and the nearest tag behind the commit. Either may be empty.
    version: str
    tag: str

    def may_hold_fix(self, jar: bytes, version: str) -> bool:
        """Tells whether a jar has the project's classes, and its version is not known to come before the commit."""
        return not self._is_earlier(version) and self._has_own_classes(jar)

    def _is_earlier(self, version: str) -> bool:
        release, current, tagged = map(_numbers, (version, self.version, self.tag))
        if not release or "SNAPSHOT" in version:
            return False
        if current and current[0] not in _PLACEHOLDERS and release < current:
            return True
        # A tag such as v2.0-rc1 comes before the release 2.0.
        return release < tagged or (release == tagged and self.tag.endswith(version))

    def _has_own_classes(self, jar: bytes) -> bool:
        try:
            names = zipfile.ZipFile(io.BytesIO(jar)).namelist()
        except zipfile.BadZipFile:
            return False
        classes = {match[1] for match in map(_TOP_LEVEL_CLASS.fullmatch, names) if match}
        shared = len(classes.intersection(self.classes))
        # A project may override a class or two of a large library.
        return shared >= _ENOUGH_SHARED_CLASSES or 0 < len(classes) <= 2 * shared


def _numbers(version: str) -> tuple[int, ...]:
    """Returns the numbers of a version without trailing zeros, so that 1.2.0 equals 1.2. They may be empty."""
    match = re.search(r"(?<![\d.])(?<![A-Za-z]{3})\d{1,18}(?:\.\d{1,18})*", version)
    numbers = [int(part) for part in match[0].split(".")] if match else []
    while numbers and not numbers[-1]:
        numbers.pop()
    return tuple(numbers)
