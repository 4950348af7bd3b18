"""Encodes the frames of AWS's event stream, in which Bedrock sends a reply. botocore can only decode them."""

import base64
import json
import struct
from zlib import crc32

from sandboxes.providers.protocol import Json

CONTENT_TYPE = "application/vnd.amazon.eventstream"
_STRING_HEADER_TYPE = 7


def encode_event(event: Json) -> bytes:
    """Returns an event of a model's streamed reply, encoded as a frame of AWS's event stream.

    An event with an `exception` key is encoded as an exception frame.
    """
    if "exception" in event:
        headers = {":message-type": "exception", ":exception-type": event["exception"]}
        return encode_frame(headers | {":content-type": "application/json"}, {"message": event["message"]})
    payload = {"bytes": base64.b64encode(json.dumps(event).encode()).decode()}
    return encode_frame(
        {":message-type": "event", ":event-type": "chunk", ":content-type": "application/json"}, payload
    )


def encode_frame(headers: dict[str, str], payload: Json) -> bytes:
    """Returns a frame: its length, its headers' length and their checksum, then headers, payload and a checksum."""
    head = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", _STRING_HEADER_TYPE, len(value)) + value.encode()
        for name, value in headers.items()
    )
    body = json.dumps(payload).encode()
    prelude = _with_checksum(struct.pack(">II", 16 + len(head) + len(body), len(head)))
    return _with_checksum(prelude + head + body)


def _with_checksum(content: bytes) -> bytes:
    return content + struct.pack(">I", crc32(content))
