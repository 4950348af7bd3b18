"""Builds the links between the parts of a page: on this site, in a preview, in the admin, or in a static export."""

import posixpath
from dataclasses import dataclass

from django.urls import reverse


@dataclass(frozen=True)
class Links:
    """A builder of links to the HTML views, images and files of one public page, as this site serves them.

    In its methods, `part` is always a key of `parts.PARTS`, and `args` fill in that part's route.
    """

    # The URL of the site, or of the exported folder.
    origin: str
    address: str
    # The version that the visitor asked for by number. None means the newest.
    number: int | None = None
    # Whether the rest of the site, such as creator profiles and the Follow form, can be linked to.
    has_site = True
    notice = ""

    def to(self, part: str, *args: str) -> str:
        """Returns a link to a view or file of the page, in the version being shown. `part` is a key of `PARTS`."""
        return self.to_version(self.number, part, *args)

    def to_version(self, number: int | None, part: str, *args: str) -> str:
        """Returns a link to a part of the page, such as a task, in the numbered version or else in the newest."""
        return self._site_path(number, part, *args)

    def to_file(self, path: str) -> str:
        """Returns a link to a file that belongs to no page, under static/ or .well-known/."""
        return f"/{path}"

    def absolute(self, number: int | None, part: str, *args: str) -> str:
        """Returns the absolute URL of a view or file of the page, for use elsewhere. `part` is a key of `PARTS`."""
        return self.origin + self.to_version(number, part, *args)

    def _site_path(self, number: int | None, part: str, *args: str) -> str:
        version = [number] if number else []
        return reverse(part, args=[self.address, *version, *args])

    def _path_within_page(self, number: int | None, part: str, *args: str) -> str:
        return self._site_path(number, part, *args).removeprefix(self._site_path(None, "page"))


@dataclass(frozen=True)
class PreviewLinks(Links):
    """A builder of links for the preview of an unpublished page. Every link to a part of the page is empty."""

    has_site = False
    notice = "This is a preview. Nothing is published yet, and its links lead nowhere."

    def to_version(self, number: int | None, part: str, *args: str) -> str:
        return ""


@dataclass(frozen=True)
class StaffLinks(Links):
    """A builder of links for the copy of a page's version that staff see in the admin, under the URL prefix `under`."""

    under: str = ""
    has_site = False
    notice = "This is the staff's copy. Visitors may not be able to see it."

    def to_version(self, number: int | None, part: str, *args: str) -> str:
        return self.under + self._path_within_page(None, part, *args)


@dataclass(frozen=True)
class ExportLinks(Links):
    """A builder of links for a page that is exported as static files.

    Links between the files are relative, so the folder works wherever it is put.
    """

    # The path, within the export, of the file that holds the links.
    current_path: str = ""
    has_site = False

    def export_path(self, number: int | None, part: str, *args: str) -> str:
        """Returns the path of a page's view, image or file, relative to the folder of a static export.

        For an HTML view, this is the path of the folder that holds its index.html. `part` is a key of `PARTS`.
        """
        if part == "blob":
            # All versions share one folder of blobs.
            return self._path_within_page(None, part, *args).lstrip("/")
        path = self._path_within_page(number, part, *args).lstrip("/")
        is_file = "." in posixpath.basename(path)
        return path if is_file or not path else f"{path}/"

    def to_version(self, number: int | None, part: str, *args: str) -> str:
        return self.to_file(self.export_path(number, part, *args))

    def to_file(self, path: str) -> str:
        to_root = "../" * self.current_path.count("/")
        return to_root + path or "./"

    def absolute(self, number: int | None, part: str, *args: str) -> str:
        return f"{self.origin}/{self.export_path(number, part, *args)}"
