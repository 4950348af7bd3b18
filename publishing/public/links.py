"""Where the parts of a page are: on this site, in the admin, in a folder of static files, or for a preview nowhere."""

import posixpath
from dataclasses import dataclass

from django.urls import reverse


@dataclass(frozen=True)
class Links:
    # Where the site is, or the exported folder.
    origin: str
    address: str
    # The version that the visitor asked for by its number.
    number: int | None = None
    has_site = True
    notice = ""

    def to(self, part: str, *args: str) -> str:
        return self.to_version(self.number, part, *args)

    def to_version(self, number: int | None, part: str, *args: str) -> str:
        return reverse(part, args=[self.address, *([number] if number else []), *args])

    def to_file(self, path: str) -> str:
        """Under static/ or .well-known/."""
        return f"/{path}"

    def absolute(self, number: int | None, part: str, *args: str) -> str:
        return self.origin + self.to_version(number, part, *args)


@dataclass(frozen=True)
class PreviewLinks(Links):
    has_site = False
    notice = "This is a preview. Nothing is published yet, and its links lead nowhere."

    def to_version(self, number: int | None, part: str, *args: str) -> str:
        return ""


@dataclass(frozen=True)
class StaffLinks(Links):
    """One version, under an address that only staff can read."""

    under: str = ""
    has_site = False
    notice = "This is the staff's copy. Visitors may not be able to see it."

    def to_version(self, number: int | None, part: str, *args: str) -> str:
        return self.under + super().to_version(None, part, *args).removeprefix(super().to_version(None, "page"))


@dataclass(frozen=True)
class ExportLinks(Links):
    """Links are relative, so the folder works wherever it is put. A page of HTML is a folder with an index."""

    # The folder of the file that the links are in.
    here: str = ""
    has_site = False

    def place(self, number: int | None, part: str, *args: str) -> str:
        """Within the export. All versions share one folder of blobs."""
        served = super().to_version(None if part == "blob" else number, part, *args)
        path = served.removeprefix(super().to_version(None, "page")).lstrip("/")
        return path if not path or part == "blob" or "." in posixpath.basename(path) else f"{path}/"

    def to_version(self, number: int | None, part: str, *args: str) -> str:
        return self.to_file(self.place(number, part, *args))

    def to_file(self, path: str) -> str:
        return ("../" * self.here.count("/") + path) or "./"

    def absolute(self, number: int | None, part: str, *args: str) -> str:
        return f"{self.origin}/{self.place(number, part, *args)}"
