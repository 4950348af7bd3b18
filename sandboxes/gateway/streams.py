"""Splits a provider's reply into its events as the bytes arrive: server-sent events, or AWS's event stream."""

import base64
import json
import struct
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

import httpx

_AWS_EVENT_STREAM = "vnd.amazon.eventstream"
_SERVER_SENT_EVENTS = "event-stream"


def is_stream(content_type: str) -> bool:
    return _AWS_EVENT_STREAM in content_type or _SERVER_SENT_EVENTS in content_type


def parse_events(content_type: str, chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Returns the JSON text of each event in a reply. A reply that is not a stream is one event."""
    if _AWS_EVENT_STREAM in content_type:
        return _parse_aws_events(chunks)
    if _SERVER_SENT_EVENTS in content_type:
        return _parse_server_sent_events(chunks)
    return iter([b"".join(chunks)])


def _parse_server_sent_events(chunks: Iterable[bytes]) -> Iterator[bytes]:
    pending = bytearray()
    for chunk in chunks:
        pending += chunk
        # Splitting only now keeps one long line from being searched again with each chunk.
        if b"\n" in chunk:
            *lines, pending = pending.split(b"\n")
            yield from (bytes(line[5:]) for line in lines if line.startswith(b"data:"))
    yield bytes(pending.removeprefix(b"data:"))


def _parse_aws_events(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Yields the events in Bedrock's frames. A damaged frame breaks the stream off, as a lost connection would."""
    # botocore is slow to load, and only Bedrock needs it.
    from botocore.eventstream import EventStreamBuffer, ParserError

    frames = EventStreamBuffer()
    for chunk in chunks:
        frames.add_data(chunk)
        try:
            for frame in frames:
                # A frame that holds no event of the model's is skipped.
                with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
                    yield _aws_event(frame.headers, frame.payload)
        # botocore raises the last three for headers that it cannot parse.
        except (ParserError, struct.error, KeyError, ValueError) as error:
            raise httpx.RemoteProtocolError("A frame is damaged.") from error


def _aws_event(headers: Mapping[str, str], payload: bytes) -> bytes:
    """Returns the JSON text of the model's event in one frame of Amazon Bedrock's stream.

    A frame that holds an exception becomes an error event in Anthropic's format.
    """
    body = json.loads(payload or b"{}")
    exception = headers.get(":exception-type") or headers.get(":error-code")
    if not exception:
        return base64.b64decode(body["bytes"])
    # In a stream, an exception's name starts with a small letter.
    error = {"type": exception[:1].upper() + exception[1:], "message": body.get("message") or exception}
    return json.dumps({"type": "error", "error": error}).encode()
