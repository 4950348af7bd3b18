"""Reading the events in AWS's event stream."""

import json
import struct
from contextlib import suppress
from zlib import crc32

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sandboxes.gateway import streams
from sandboxes.providers.protocol import Reply
from sandboxes.providers.table import PROVIDERS
from sandboxes.scripted import aws_frames

EVENTS = st.lists(st.dictionaries(st.text(max_size=5), st.text(max_size=9), max_size=2), min_size=1, max_size=4)


def read_until_damaged(content, chunk_size):
    chunks = (content[start : start + chunk_size] for start in range(0, len(content), chunk_size))
    events = []
    with suppress(httpx.RemoteProtocolError):
        for event in streams.parse_events(aws_frames.CONTENT_TYPE, chunks):
            events.append(json.loads(event))
    return events


@pytest.mark.parametrize(
    ("name", "condition"),
    [
        ("throttlingException", "rate_limit"),
        ("modelStreamErrorException", "outage"),
        ("validationException", "unknown_error"),
    ],
)
def test_an_exception_inside_bedrock_s_stream_ends_the_reply_with_its_condition(name, condition):
    frame = aws_frames.encode_frame({":message-type": "exception", ":exception-type": name}, {"message": "No."})
    [event] = streams.parse_events(aws_frames.CONTENT_TYPE, [frame])
    reply = Reply()
    PROVIDERS["bedrock"].read_event(json.loads(event), reply)
    assert reply.condition == condition
    assert reply.complete


# The first example loads botocore.
@settings(deadline=None)
@given(EVENTS, st.integers(1, 99), st.data())
def test_frames_are_read_back_in_any_pieces_and_a_damaged_one_never_is(events, chunk_size, data):
    content = bytearray(b"".join(map(aws_frames.encode_event, events)))
    assert read_until_damaged(bytes(content), chunk_size) == events
    content[data.draw(st.integers(0, len(content) - 1))] ^= 1
    assert read_until_damaged(bytes(content), chunk_size) in [events[:count] for count in range(len(events))]


@given(st.binary(max_size=12), st.integers(0, 40), st.integers(0, 40))
def test_a_frame_with_true_checksums_around_nonsense_raises_nothing_unexpected(rest, length, headers_length):
    prelude = struct.pack(">II", length, headers_length)
    frame = prelude + struct.pack(">I", crc32(prelude)) + rest
    assert read_until_damaged(frame + struct.pack(">I", crc32(frame)), 99) == []
