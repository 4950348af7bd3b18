"""Writes a page, with all its versions, its log and its keys, to a folder that any web host can serve."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from urllib.parse import quote, urlsplit

from django.contrib.staticfiles import finders

from fullbench.error_codes import Code
from fullbench.errors import NextStep, Refusal
from fullbench.jobs.foreground import Progress
from fullbench.workspaces.models import Member, Role
from publishing.actions import visibility
from publishing.models import Page, Publication, Subject
from publishing.public import parts
from publishing.public.editions import load_edition
from publishing.public.links import ExportLinks
from publishing.signing import json_schema, keyring, publication_log
from publishing.snapshot import log_entries

# This file lists what an export wrote, so that the next export replaces those files and no others.
_MANIFEST = ".fullbench-files"
# Without this empty file, GitHub Pages would leave out .well-known.
_NO_JEKYLL = ".nojekyll"
_ASSETS = ("site.css", "public.js", "icon.svg")

# Maps each path to a function that makes its content, so that only one file is in memory at a time.
_Files = dict[str, Callable[[], bytes]]


@dataclass(frozen=True)
class Export:
    """A finished export: the newest version in it, the URL that it will have, and its number of files."""

    publication: Publication
    url: str
    files: int


def export_page(member: Member, subject: Subject, folder: Path, base_url: str, progress: Progress) -> Export:
    """Writes a benchmark's or a suite's page to `folder` as static files, to be served at `base_url`.

    The files cover every released version, and the site's public keys and publication log. An earlier export in the
    folder is replaced, and other files are left alone. Refuses if the page is not live. Returns a summary of the
    export.
    """
    page = visibility.require_page(member, subject, Role.MEMBER)
    newest = visibility.newest_release(page)
    if not (newest and page.is_live()):
        step = NextStep("Put it back first.", f"fullbench withdraw {subject} --undo") if page.withdrawn_at else ""
        raise Refusal(Code.NOT_LIVE, f"The page {page} is not live, so it cannot be exported.", step)
    origin = _parse_base_url(base_url)
    files = _page_files(page, origin) | _site_files()
    _write_files(folder, files, progress)
    return Export(newest, f"{origin}/", len(files))


def _parse_base_url(text: str) -> str:
    url = text.strip().removesuffix("/index.html").rstrip("/")
    if "://" not in url:
        url = f"https://{url}"
    match = re.fullmatch(r"(?i)(https?://(?:[a-z0-9.-]+|\[[0-9a-f:]+\])(?::\d{1,5})?)(/[^?#]*)?", url)
    if not match:
        step = "Give the address that the folder will have, such as https://you.github.io/bench."
        raise Refusal(Code.BAD_URL, f"{text[:100]!r} is not a plain web address.", step)
    return match[1].lower() + quote(urlsplit(url).path, safe="/%~")


def _page_files(page: Page, origin: str) -> _Files:
    """Returns a page's files for a static export, as a mapping from each path to a function that renders its content.

    The newest version's files are at the root, and every released version's files are also under its number.
    """
    files: _Files = {}
    for number in (None, *page.publications.released().values_list("number", flat=True)):
        edition = load_edition(page, number)
        assert edition
        links = ExportLinks(origin, page.address, number)
        for name, args in parts.linked_parts(edition, number):
            part = parts.PARTS[name]
            path = links.export_path(number, name, *args)
            file_path = f"{path}index.html" if part.content_type == parts.HTML else path
            files[file_path] = partial(part.content, edition, replace(links, current_path=path), *args)
    return files


def _site_files() -> _Files:
    """Returns the site-wide files of a static export, as a mapping from each path to a function that gives its bytes.

    They are the public keys, the JSON Schema, the publication log, the stylesheet, script and icon, and `.nojekyll`.
    """
    documents = {
        keyring.KEYS_PATH: keyring.keys_document(),
        json_schema.SCHEMA_PATH: json_schema.signed_document_schema(),
    }
    for number in range(1, publication_log.page_count() + 1):
        documents[log_entries.page_path(number)] = publication_log.read_page(number)
    files: _Files = {path: json.dumps(document).encode for path, document in documents.items()}
    for name in _ASSETS:
        files[f"static/fullbench/{name}"] = Path(str(finders.find(f"fullbench/{name}"))).read_bytes
    files[_NO_JEKYLL] = lambda: b""
    return files


def _write_files(folder: Path, files: _Files, progress: Progress) -> None:
    """Writes a static export's files into `folder`, and deletes the files that only an earlier export needed.

    It refuses to overwrite a file that no export wrote, except for the marker file that turns Jekyll off.
    """
    if folder.exists() and not folder.is_dir():
        raise Refusal(Code.BAD_FOLDER, f"{folder} is a file.", "Name a folder.")
    earlier = _read_manifest(folder)
    for path in files:
        if path not in earlier and path != _NO_JEKYLL and (folder / path).exists():
            message = f"{folder / path} is already there, and no export wrote it."
            raise Refusal(Code.FOLDER_IN_USE, message, "Move it away, or choose another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    # The files are listed before they are written, so that an export that is stopped can be run again.
    _write_manifest(folder, earlier | set(files))
    for done, (path, make_content) in enumerate(files.items(), 1):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(make_content())
        progress(done, len(files))
    for path in earlier - set(files):
        _delete_with_empty_parents(folder, path)
    _write_manifest(folder, set(files))


def _read_manifest(folder: Path) -> set[str]:
    """Returns the paths that an earlier static export listed in the folder's .fullbench-files, if that file exists.

    Paths that lead out of the folder are ignored.
    """
    manifest = folder / _MANIFEST
    paths = manifest.read_text(errors="replace").splitlines() if manifest.exists() else []
    return {path for path in paths if path and (folder / path).resolve().is_relative_to(folder)}


def _write_manifest(folder: Path, paths: set[str]) -> None:
    (folder / _MANIFEST).write_text("".join(f"{path}\n" for path in sorted(paths)))


def _delete_with_empty_parents(folder: Path, path: str) -> None:
    (folder / path).unlink(missing_ok=True)
    with suppress(OSError):
        for parent in Path(path).parents[:-1]:
            (folder / parent).rmdir()
