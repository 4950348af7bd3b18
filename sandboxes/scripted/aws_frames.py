"""AWS's event stream, in which Bedrock sends a reply."""

import base64
import json
import struct
from zlib import crc32

from sandboxes.providers.protocol import Json

CONTENT_TYPE = "application/vnd.amazon.eventstream"
_TEXT = 7


def chunk(event: Json) -> bytes:
    """Returns the frame of one of the model's events, or of an event that names an `exception`."""
    if "exception" in event:
        headers = {":message-type": "exception", ":exception-type": event["exception"]}
        return frame(headers | {":content-type": "application/json"}, {"message": event["message"]})
    payload = {"bytes": base64.b64encode(json.dumps(event).encode()).decode()}
    return frame({":message-type": "event", ":event-type": "chunk", ":content-type": "application/json"}, payload)


def frame(headers: dict[str, str], payload: Json) -> bytes:
    head = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", _TEXT, len(value)) + value.encode()
        for name, value in headers.items()
    )
    body = json.dumps(payload).encode()
    return _checked(_checked(struct.pack(">II", 16 + len(head) + len(body), len(head))) + head + body)


def _checked(content: bytes) -> bytes:
    return content + struct.pack(">I", crc32(content))
