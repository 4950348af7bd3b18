"""The action that writes a page as static files."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from urllib.parse import quote, urlsplit

from django.contrib.staticfiles import finders

from benchmarks.models import Benchmark
from fullbench.error_codes import Code
from fullbench.errors import NextStep, Refusal
from fullbench.jobs.foreground import Progress
from fullbench.workspaces.models import Member, Role
from publishing.actions import visibility
from publishing.models import Page, Publication
from publishing.public import parts
from publishing.public.editions import Edition
from publishing.public.links import ExportLinks
from publishing.signing import json_schema, keyring, publication_log
from publishing.snapshot import log_entries

# Lists what an export wrote, so that the next one replaces those files and no others.
_MANIFEST = ".fullbench-files"
_ASSETS = ("site.css", "public.js", "icon.svg")

_Files = dict[str, Callable[[], bytes]]


@dataclass(frozen=True)
class Export:
    publication: Publication
    url: str
    files: int


def export_page(member: Member, benchmark: Benchmark, folder: Path, base_url: str, progress: Progress) -> Export:
    page = visibility.require_page(member, benchmark, Role.MEMBER)
    if not (page.is_live() and (newest := visibility.newest_release(page))):
        step = NextStep("Put it back first.", f"fullbench withdraw {benchmark} --undo") if page.withdrawn_at else ""
        raise Refusal(Code.NOT_LIVE, f"The page {page} is not live, so it cannot be exported.", step)
    origin = _origin(base_url)
    files = dict(_of_versions(page, origin)) | _of_site()
    _write(folder, files, progress)
    return Export(newest, f"{origin}/", len(files))


def _origin(typed: str) -> str:
    url = typed.strip().removesuffix("/index.html").rstrip("/")
    url = url if "://" in url else f"https://{url}"
    if not (match := re.fullmatch(r"(?i)(https?://(?:[a-z0-9.-]+|\[[0-9a-f:]+\])(?::\d{1,5})?)(/[^?#]*)?", url)):
        step = "Give the address that the folder will have, such as https://you.github.io/bench."
        raise Refusal(Code.BAD_URL, f"{typed[:100]!r} is not a plain web address.", step)
    return match[1].lower() + quote(urlsplit(url).path, safe="/%~")


def _of_versions(page: Page, origin: str) -> Iterator[tuple[str, Callable[[], bytes]]]:
    for number in (None, *page.publications.released().values_list("number", flat=True)):
        edition, links = Edition.of(page, number), ExportLinks(origin, page.address, number)
        assert edition
        for name, args in parts.linked(edition, number):
            place, part = links.place(number, name, *args), parts.PARTS[name]
            path = f"{place}index.html" if part.content_type == parts.HTML else place
            yield path, partial(part.content, edition, replace(links, here=place), *args)


def _of_site() -> _Files:
    documents = {
        keyring.KEYS_PATH: keyring.keys_document(),
        json_schema.SCHEMA_PATH: json_schema.signed_document_schema(),
    }
    documents |= {
        log_entries.page_path(number): publication_log.read_page(number)
        for number in range(1, publication_log.page_count() + 1)
    }
    return {
        **{path: json.dumps(document).encode for path, document in documents.items()},
        **{f"static/fullbench/{name}": Path(str(finders.find(f"fullbench/{name}"))).read_bytes for name in _ASSETS},
        # Or GitHub Pages would leave out .well-known.
        ".nojekyll": bytes,
    }


def _write(folder: Path, files: _Files, progress: Progress) -> None:
    if folder.exists() and not folder.is_dir():
        raise Refusal(Code.BAD_FOLDER, f"{folder} is a file.", "Name a folder.")
    manifest = folder / _MANIFEST
    listed = manifest.read_text(errors="replace").splitlines() if manifest.exists() else []
    ours = {path for path in listed if path and (folder / path).resolve().is_relative_to(folder)}
    if theirs := next((path for path in files if path not in {".nojekyll"} | ours and (folder / path).exists()), None):
        message = f"{folder / theirs} is already there, and no export wrote it."
        raise Refusal(Code.FOLDER_IN_USE, message, "Move it away, or choose another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    # Listed before they are written, so that an export that is stopped can be run again.
    manifest.write_text("".join(f"{path}\n" for path in sorted({*ours, *files})))
    for done, (path, content) in enumerate(files.items(), 1):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content())
        progress(done, len(files))
    for path in ours.difference(files):
        (folder / path).unlink(missing_ok=True)
        with suppress(OSError):
            for parent in Path(path).parents[:-1]:
                (folder / parent).rmdir()
    manifest.write_text("".join(f"{path}\n" for path in sorted(files)))
