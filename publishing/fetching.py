"""Finding what `fullbench verify` is pointed at, and the keys to check it with."""

import os
import re
from urllib.parse import urlsplit

from fullbench import http
from fullbench.cli import files
from fullbench.refusal import Fault, Refusal
from publishing import keyring, verifying
from publishing.verifying import MOST_BYTES, KeyFinder


def is_url(place: str) -> bool:
    return bool(re.match(r"https?://", place, re.IGNORECASE))


def document_url(url: str) -> str:
    """A page's address will do for its snapshot's."""
    bare = re.split(r"[?#]", url)[0].rstrip("/")
    return bare if bare.endswith(".json") else f"{bare}/snapshot.json"


def read(place: str, step: str = "Check the address, and that the site is running.") -> bytes:
    if not is_url(place):
        if re.match(r"[\w.:-]+/b/", place) and not os.path.exists(place):
            raise Refusal(
                "unreadable_file", f"There is no file {place}.", "For a page, start with https:// or http://."
            )
        return files.read_bytes(place, MOST_BYTES)
    content = bytearray()
    try:
        for chunk in http.download(place):
            content += chunk
            if len(content) > MOST_BYTES:
                raise Refusal("file_too_large", f"{place} is over the limit of {MOST_BYTES:,} bytes.", step)
    except Fault as fault:
        raise Refusal("unreachable", str(fault), step) from fault
    return bytes(content)


def key_finder(source: str, given: str | None) -> KeyFinder:
    """The keys that were given; else those of the site that served the document; else this machine's own."""

    def find(key_id: str, origin: str) -> tuple[bytes, str]:
        step = "Give the site's keys document with --keys."
        if given:
            return read(given), given
        if is_url(source):
            site = re.split(r"/b/[^/]+(?:/v/\d+)?/snapshot\.json$", document_url(source))
            root = site[0] if len(site) > 1 else f"{urlsplit(source).scheme}://{urlsplit(source).netloc}"
            return read(f"{root}/{keyring.KEYS_PATH}", step), f"{root}/{keyring.KEYS_PATH}"
        own = keyring.keys_file()
        if own.is_file() and verifying.key_in(own.read_bytes(), key_id):
            return own.read_bytes(), str(own)
        # A document could name any site, so it is for the person to say whose keys they trust.
        suggestion = f" It says that it is from {origin[:200]}; if you trust that site, add --keys {origin[:200]}/"
        raise Refusal("no_keys", f"The key {key_id[:64]} is not this machine's.", step + suggestion + keyring.KEYS_PATH)

    return find
