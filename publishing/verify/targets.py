"""Reads what `fullbench verify` is pointed at, and finds the keys, the log and the files that go with it."""

import os
import re
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple
from urllib.parse import urlsplit

from fullbench.cli import files
from fullbench.error_codes import Code
from fullbench.errors import Fault, Refusal
from fullbench.host import http, storage
from publishing.signing import keyring
from publishing.verify.signed_json import MAX_BYTES, parse_keys

# The URL of a task, a badge or another part of a page. The group is the path of the page itself.
_PART_OF_A_PAGE = (
    r"(/b/[\w-]+(?:/v/\d+)?)/(?:tasks|vs|exclusions|embed|members(?!/[\w-]+\.json$)|\w+\.(?:svg|png|csv|xml))"
    r"(?:/.{0,500})?$"
)
_VERSION_FOLDER = r"(?<![^/])v/(\d+)/$"
_GIVE_KEYS = "Give the site's keys document with --keys."


class Missing(Refusal):
    """A refusal because there is nothing at a URL or a path."""


class Site(NamedTuple):
    """A site's root, which is the URL or folder that holds `.well-known`, and the keys document found there."""

    root: str
    keys_document: bytes


class Target:
    """The location of the signed document that `fullbench verify` checks: a URL, a file, or an export's folder.

    It also finds the site, the public keys and the other files that go with the document.
    """

    def __init__(self, location: str, keys: str | None = None) -> None:
        self.location = _document_location(location.strip())
        self._keys_location = (keys or "").strip()
        if is_url(self._keys_location) and not urlsplit(self._keys_location).path.strip("/"):
            self._keys_location = f"{self._keys_location.rstrip('/')}/{keyring.KEYS_PATH}"

    @cached_property
    def site(self) -> Site | None:
        """The site that `--keys` names or that serves the document, or None if no site's keys document is found."""
        for root in self._candidate_roots():
            with suppress(Missing):
                content = read(root + keyring.KEYS_PATH, _GIVE_KEYS)
                # Some hosts answer every path with an HTML page.
                if parse_keys(content):
                    return Site(root, content)
        return None

    @property
    def is_on_its_site(self) -> bool:
        """True if the document to verify is read from the site or export that publishes it, not from a copy."""
        if not self.site or is_url(self.site.root) != is_url(self.location):
            return False
        if is_url(self.location):
            return self.location.startswith(self.site.root)
        return os.path.realpath(self._page_folder()) == os.path.realpath(self.site.root or ".")

    @property
    def requested_address(self) -> str | None:
        """The ADDRESS in the URL or path being verified, if that is under its site's /b/ADDRESS, or else None."""
        if not self.site:
            return None
        match = re.fullmatch(rf"{re.escape(self.site.root)}b/([^/]+)/", self._page_folder())
        return match[1].lower() if match else None

    @property
    def requested_version(self) -> int | None:
        """The NUMBER in the URL or path being verified, if that is under /v/NUMBER, or else None."""
        match = re.search(_VERSION_FOLDER, self._version_folder())
        return int(match[1]) if match else None

    def find_keys(self, key_id: str, origin: str) -> tuple[bytes, str]:
        """Returns the keys document to check the signature against, and the URL or path that it came from.

        A keys document given with `--keys` is always used. Without that option, a document at a URL is checked against
        its site's keys, and a document in a file against this machine's own keys.
        """
        if self._keys_location:
            content = read(self._keys_location)
            if not parse_keys(content):
                step = f"A site has its own at /{keyring.KEYS_PATH}."
                raise Refusal(Code.NO_KEYS, f"{self._keys_location} is not a keys document.", step)
            return content, self._keys_location
        if is_url(self.location):
            if not self.site:
                message = f"No {keyring.KEYS_PATH} was found at {' or '.join(self._candidate_roots())}."
                raise Refusal(Code.UNREACHABLE, message, _GIVE_KEYS)
            return self.site.keys_document, self.site.root + keyring.KEYS_PATH
        local_keys = keyring.keys_file()
        if local_keys.is_file() and key_id in parse_keys(local_keys.read_bytes()):
            return local_keys.read_bytes(), str(local_keys)
        # A document could name any site, so the person must say whose keys they trust.
        origin = origin[:200]
        step = f"It says that it is from {origin}; if you trust that site, add --keys {origin}/{keyring.KEYS_PATH}"
        raise Refusal(Code.NO_KEYS, f"The key {key_id[:64]} is not this machine's.", _GIVE_KEYS, step)

    def read_blob(self, digest: str, signed_url: str) -> bytes:
        """Returns the content of a patch or a task definition that the signed document names by its digest.

        It looks in the `blobs` folders beside the document. If the document is a local file, it tries this machine's
        store first, and tries last under `signed_url`, the URL that the document gives for itself.
        """
        folders = [self._version_folder(), self._page_folder()]
        if not is_url(self.location):
            with suppress(Fault):
                return storage.get(digest)
            folders.append(f"{signed_url}/")
        folders = list(dict.fromkeys(folders))
        for folder in folders:
            with suppress(Missing):
                return read(f"{folder}blobs/{digest}")
        raise Missing(Code.NO_BLOB, f"The file {digest}, which it names, is not in {' or '.join(folders)}.")

    def read_sibling(self, version: int, path: str) -> bytes:
        """Returns the bytes of the file at `path` under the given version of the page that is being verified."""
        return read(f"{self._page_folder()}v/{version}/{path}")

    def read_member(self, version: int, name: str) -> bytes:
        """Returns the bytes of a member's snapshot, from the given version of a suite or from beside its document."""
        with suppress(Missing):
            return self.read_sibling(version, f"members/{name}.json")
        return read(f"{self._version_folder()}members/{name}.json")

    def _candidate_roots(self) -> list[str]:
        """Returns the places where the site's `.well-known` folder may be, the likeliest first."""
        roots = []
        if self._keys_location.endswith(keyring.KEYS_PATH):
            roots.append(self._keys_location.removesuffix(keyring.KEYS_PATH))
        page = self._page_folder()
        if not is_url(self.location):
            return [*roots, page]
        url = urlsplit(self.location)
        above_the_page = re.sub(r"(?<=/)b/[^/]+/$", "", page)
        return list(dict.fromkeys([*roots, above_the_page, page, f"{url.scheme}://{url.netloc}/"]))

    def _version_folder(self) -> str:
        return re.sub(r"(contributions/)?[^/]*$", "", self.location, count=1) or "./"

    def _page_folder(self) -> str:
        return re.sub(_VERSION_FOLDER, "", self._version_folder()) or "./"


def is_url(location: str) -> bool:
    return bool(re.match(r"https?://", location, re.IGNORECASE))


def read(location: str, advice: str = "Check the address, and that the site is running.") -> bytes:
    """Returns the bytes at a URL or in a file, and refuses if there are more than 128 MiB or they cannot be read.

    Raises `Missing` if the file does not exist, or if the server answers 403 or 404. `advice` is the next step that a
    failed download suggests.
    """
    return _download(location, advice) if is_url(location) else _read_file(location)


def _document_location(location: str) -> str:
    """Returns the URL or path of the signed JSON document, given any URL under its page or the folder of an export."""
    if is_url(location):
        url = re.split(r"[?#]", location)[0].removesuffix("/index.html").rstrip("/")
        url = re.sub(_PART_OF_A_PAGE, r"\1", url)
        return url if url.endswith(".json") else f"{url}/snapshot.json"
    if os.path.isdir(location):
        return os.path.join(location, "snapshot.json")
    if re.match(r"[\w.:-]+/b/", location) and not os.path.exists(location):
        step = "For a page, start with https:// or http://."
        raise Refusal(Code.UNREADABLE_FILE, f"There is no file {location}.", step)
    return location


def _read_file(path: str) -> bytes:
    try:
        return files.read_bytes(path, MAX_BYTES)
    except Refusal as refusal:
        if isinstance(refusal.__cause__, FileNotFoundError):
            raise Missing(refusal.code, refusal.message, *refusal.next_steps) from refusal
        raise


def _download(url: str, advice: str) -> bytes:
    content = bytearray()
    try:
        for chunk in http.download(url):
            content += chunk
            if len(content) > MAX_BYTES:
                raise Refusal(Code.FILE_TOO_LARGE, f"{url} is over the limit of {MAX_BYTES:,} bytes.", advice)
    except http.BadStatus as fault:
        if fault.status == 410:
            message = f"{url} has been withdrawn or taken down."
            raise Refusal(Code.UNREACHABLE, message, "A copy that you saved can still be verified.") from fault
        if fault.status in (403, 404):
            raise Missing(Code.UNREACHABLE, str(fault), advice) from fault
        raise Refusal(Code.UNREACHABLE, str(fault), advice) from fault
    except Fault as fault:
        raise Refusal(Code.UNREACHABLE, str(fault), advice) from fault
    return bytes(content)
