"""Taking a reply's events out of its bytes, as they come."""

import base64
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from zlib import crc32

import httpx

from sandboxes.providers.protocol import Json

# A header's value follows its name, its type and two bytes of length.
_EXCEPTION = re.compile(rb"(?s):(?:exception-type|error-code)\x07\x00(.)(.*)")


def is_stream(content_type: str) -> bool:
    return "vnd.amazon.eventstream" in content_type or "event-stream" in content_type


def parse_events(content_type: str, chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Each one's JSON. A reply that is not a stream is one event."""
    if "vnd.amazon.eventstream" in content_type:
        return _of_aws(chunks)
    return _server_sent(chunks) if "event-stream" in content_type else iter([b"".join(chunks)])


def _server_sent(chunks: Iterable[bytes]) -> Iterator[bytes]:
    pending = bytearray()
    for chunk in chunks:
        pending += chunk
        # Splitting only now keeps one long line from being searched again with each chunk.
        if b"\n" in chunk:
            *lines, pending = pending.split(b"\n")
            yield from (bytes(line[5:]) for line in lines if line.startswith(b"data:"))
    yield bytes(pending.removeprefix(b"data:"))


def _of_aws(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """A frame is its length, its headers' length and their checksum; then headers, a payload and a checksum."""
    pending = bytearray()
    for chunk in chunks:
        pending += chunk
        while len(pending) >= 16 and len(pending) >= (size := int.from_bytes(pending[:4])):
            frame = bytes(pending[:size])
            del pending[:size]
            if size < 16 or crc32(frame[:-4]) != int.from_bytes(frame[-4:]):
                raise httpx.RemoteProtocolError("A frame is damaged.")
            start = 12 + int.from_bytes(frame[4:8])
            with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
                yield _event(frame[12:start], json.loads(frame[start:-4] or b"{}"))


def _event(headers: bytes, payload: Json) -> bytes:
    if not (found := _EXCEPTION.search(headers)):
        return base64.b64decode(payload["bytes"])
    # In a stream, an exception's name starts with a small letter.
    name = found[2][: ord(found[1])].decode()
    error = {"type": name[:1].upper() + name[1:], "message": payload.get("message") or name}
    return json.dumps({"type": "error", "error": error}).encode()
