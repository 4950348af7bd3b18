"""Finding what `fullbench verify` is pointed at, and the keys, the log and the files that go with it."""

import os
import re
from contextlib import suppress
from functools import cached_property
from urllib.parse import urlsplit

from fullbench.cli import files
from fullbench.error_codes import Code
from fullbench.errors import Fault, Refusal
from fullbench.host import http, storage
from publishing.signing import keyring
from publishing.verify.signed_json import MOST_BYTES, keys_in

_A_PART = r"(/b/[\w-]+(?:/v/\d+)?)/(?:tasks|vs|exclusions|embed|\w+\.(?:svg|png|csv|xml))(?:/.*)?$"
_NO_KEYS = "Give the site's keys document with --keys."


class Missing(Refusal):
    """There is nothing at that place."""


class Target:
    """A URL, a file, or the folder of an exported site."""

    def __init__(self, typed: str, keys: str | None = None) -> None:
        place, self._keys = typed.strip(), (keys or "").strip()
        if is_url(place):
            place = re.split(r"[?#]", place)[0].removesuffix("/index.html").rstrip("/")
            place = re.sub(_A_PART, r"\1", place)
            place = place if place.endswith(".json") else f"{place}/snapshot.json"
        elif os.path.isdir(place):
            place = os.path.join(place, "snapshot.json")
        elif re.match(r"[\w.:-]+/b/", place) and not os.path.exists(place):
            step = "For a page, start with https:// or http://."
            raise Refusal(Code.UNREADABLE_FILE, f"There is no file {place}.", step)
        if is_url(self._keys) and not urlsplit(self._keys).path.strip("/"):
            self._keys = f"{self._keys.rstrip('/')}/{keyring.KEYS_PATH}"
        self.place = place

    @property
    def claim(self) -> tuple[str | None, int | None]:
        """The page and the version that its place on a site stands for, as far as that shows."""
        number, page = re.search(r"(?<![^/])v/(\d+)/$", self._folder()), self._page()
        address = re.fullmatch(rf"{re.escape(self.site[0])}b/([^/]+)/", page) if self.site else None
        return address[1].lower() if address else None, int(number[1]) if number else None

    def find_keys(self, key_id: str, origin: str) -> tuple[bytes, str]:
        """The keys that were given; else those of the site that served the document; else this machine's own."""
        if self._keys:
            if not keys_in(given := read(self._keys)):
                step = f"A site has its own at /{keyring.KEYS_PATH}."
                raise Refusal(Code.NO_KEYS, f"{self._keys} is not a keys document.", step)
            return given, self._keys
        if is_url(self.place):
            if not self.site:
                message = f"No {keyring.KEYS_PATH} was found at {' or '.join(self._roots())}."
                raise Refusal(Code.UNREACHABLE, message, _NO_KEYS)
            return self.site[1], self.site[0] + keyring.KEYS_PATH
        own = keyring.keys_file()
        if own.is_file() and key_id in keys_in(own.read_bytes()):
            return own.read_bytes(), str(own)
        # A document could name any site, so it is for the person to say whose keys they trust.
        claim = f"It says that it is from {origin[:200]}; if you trust that site, add --keys {origin[:200]}/"
        message = f"The key {key_id[:64]} is not this machine's."
        raise Refusal(Code.NO_KEYS, message, f"{_NO_KEYS} {claim}{keyring.KEYS_PATH}")

    @cached_property
    def site(self) -> tuple[str, bytes] | None:
        """Where its site's .well-known folder is, and the keys document there."""
        for root in self._roots():
            with suppress(Missing):
                # Some hosts answer any path with a page.
                if keys_in(keys := read(root + keyring.KEYS_PATH, _NO_KEYS)):
                    return root, keys
        return None

    def blob(self, digest: str, published_at: str) -> bytes:
        """`published_at` is the address that the signed document gives for itself."""
        if not is_url(self.place):
            with suppress(Fault):
                return storage.get(digest)
        places = dict.fromkeys([self._folder(), self._page(), *([] if is_url(self.place) else [f"{published_at}/"])])
        for place in places:
            with suppress(Missing):
                return read(f"{place}blobs/{digest}")
        raise Missing(Code.NO_BLOB, f"The file {digest}, which it names, is not in {' or '.join(places)}.")

    def beside(self, version: int, path: str) -> bytes:
        """Another document of the same page, on the site that this one is on."""
        return read(f"{self._page()}v/{version}/{path}")

    @property
    def is_on_its_site(self) -> bool:
        if not self.site or is_url(self.site[0]) != is_url(self.place):
            return False
        if is_url(self.place):
            return self.place.startswith(self.site[0])
        return os.path.realpath(self._page()) == os.path.realpath(self.site[0] or ".")

    def _roots(self) -> list[str]:
        given = [self._keys.removesuffix(keyring.KEYS_PATH)] if self._keys.endswith(keyring.KEYS_PATH) else []
        if not is_url(self.place):
            return [*given, self._page()]
        page, parts = self._page(), urlsplit(self.place)
        served = re.sub(r"(?<=/)b/[^/]+/$", "", page)
        return list(dict.fromkeys([*given, served, page, f"{parts.scheme}://{parts.netloc}/"]))

    def _folder(self) -> str:
        return re.sub(r"(contributions/)?[^/]*$", "", self.place, count=1) or "./"

    def _page(self) -> str:
        return re.sub(r"(?<![^/])v/\d+/$", "", self._folder()) or "./"


def is_url(place: str) -> bool:
    return bool(re.match(r"https?://", place, re.IGNORECASE))


def read(place: str, step: str = "Check the address, and that the site is running.") -> bytes:
    if not is_url(place):
        try:
            return files.read_bytes(place, MOST_BYTES)
        except Refusal as refusal:
            if isinstance(refusal.__cause__, FileNotFoundError):
                raise Missing(refusal.code, refusal.message, *refusal.next_steps) from refusal
            raise
    content = bytearray()
    try:
        for chunk in http.download(place):
            content += chunk
            if len(content) > MOST_BYTES:
                raise Refusal(Code.FILE_TOO_LARGE, f"{place} is over the limit of {MOST_BYTES:,} bytes.", step)
    except http.BadStatus as fault:
        if fault.status == 410:
            message = f"{place} has been withdrawn or taken down."
            raise Refusal(Code.UNREACHABLE, message, "A copy that you saved can still be verified.") from fault
        raise (Missing if fault.status in (403, 404) else Refusal)(Code.UNREACHABLE, str(fault), step) from fault
    except Fault as fault:
        raise Refusal(Code.UNREACHABLE, str(fault), step) from fault
    return bytes(content)
