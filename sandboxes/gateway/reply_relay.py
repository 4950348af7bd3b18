"""Reads a reply whose status is 200 as it streams back, and passes it on to the client.

Providers send some errors inside such a reply. So its start is buffered until the model has written something: until
then the client has received nothing, and the request can be sent again.
"""

import json
import time
from collections.abc import Iterator

import httpx
from django.conf import settings

from sandboxes.gateway import streams
from sandboxes.gateway.json_http import JsonHandler
from sandboxes.gateway.session import Route
from sandboxes.gateway.traffic import Call
from sandboxes.providers import failures
from sandboxes.providers.conditions import CAUSED_BY_AGENT, Condition
from sandboxes.providers.failures import Failure

# A client that hears nothing for minutes gives up, so a provider's keep-alive events are not buffered for long.
_MAX_BUFFER_SECONDS = 20
_MAX_BUFFER_BYTES = 2**22


class ReplyRelay:
    """The reader of one response from the provider, which copies it to the client as it arrives."""

    def __init__(self, route: Route, call: Call, client: JsonHandler, response: httpx.Response) -> None:
        self._route = route
        self._call = call
        self._client = client
        self._response = response
        content_type = response.headers.get("content-type", "")
        self._content_type = content_type if content_type and content_type.isascii() else "application/json"
        self._buffer = bytearray()
        self._started = time.monotonic()
        self._event_count = 0
        self._is_damaged = False
        # True for as long as the client has been sent nothing.
        self.is_buffering = True

    def read(self) -> Failure | None:
        """Reads the provider's reply to its end, records its usage, and streams it to the client as it arrives.

        The start of the reply is held back until the model has written something, and `finish` sends whatever is
        left. Returns None if the reply is a valid answer, and otherwise the failure.
        """
        read_error = None
        try:
            # A reply is paid for whether or not the client stays to hear it, so it is read to its end.
            for event in streams.parse_events(self._content_type, self._chunks()):
                self._read_event(event)
        # The second is what httpx raises once the attempt has ended and closed it.
        except (httpx.HTTPError, RuntimeError) as error:
            read_error = error
        if self._call.reply.has_output:
            self._flush()
        return self._find_failure(read_error)

    def _find_failure(self, read_error: Exception | None) -> Failure | None:
        reply = self._call.reply
        title = self._route.provider.title
        if reply.condition:
            if reply.condition == Condition.UNKNOWN_ERROR and reply.has_output:
                reply.condition = Condition.CUT_SHORT
            return failures.from_reply(reply, title, self._route.key)
        if self._call.is_free and not read_error:
            return None
        if isinstance(read_error, httpx.ReadTimeout) and not reply.complete:
            return Failure(Condition.STALLED, f"{title} was silent for {settings.STALL_SECONDS} s.")
        is_stream = streams.is_stream(self._content_type)
        if not reply.complete and (read_error or (is_stream and self._event_count)):
            return Failure(Condition.CUT_SHORT, f"{title} cut its reply short.")
        if not reply.is_answer or self._is_damaged or is_stream != self._call.is_streamed:
            return Failure(Condition.BAD_REPLY, f"{title} answered 200 with something other than the model's reply.")
        return None

    def finish(self) -> None:
        """Sends the client whatever is still buffered, and ends the reply.

        If the provider's reply broke off, the client's connection is closed with no final chunk, so that the client
        sees the break too.
        """
        self._flush()
        reply = self._call.reply
        if reply.condition and reply.condition not in CAUSED_BY_AGENT and not reply.complete:
            self._client.close_connection = True
        else:
            self._client.try_send(self._client.send_chunk, b"")

    def _chunks(self) -> Iterator[bytes]:
        """Yields each chunk of the provider's response for parsing, and then sends it to the client or buffers it."""
        last_bytes = b""
        for chunk in filter(None, self._response.iter_bytes()):
            self._call.last_heard = time.monotonic()
            last_bytes = (last_bytes + chunk[-4:])[-4:]
            yield chunk
            self._pass_on(chunk)
        # A client drops a last event that no empty line follows.
        if "event-stream" in self._content_type and last_bytes and not last_bytes.endswith((b"\n\n", b"\r\n\r\n")):
            self._pass_on(b"\n\n")

    def _pass_on(self, chunk: bytes) -> None:
        self._buffer += chunk
        reply = self._call.reply
        is_overdue = time.monotonic() - self._started > _MAX_BUFFER_SECONDS and not reply.condition
        if not self.is_buffering or reply.has_output or is_overdue or len(self._buffer) > _MAX_BUFFER_BYTES:
            self._flush()

    def _flush(self) -> None:
        if self.is_buffering:
            self.is_buffering = False
            self._client.try_send(self._client.begin_stream, self._content_type)
        if self._buffer:
            self._client.try_send(self._client.send_chunk, failures.redact_key(bytes(self._buffer), self._route.key))
            self._buffer.clear()

    def _read_event(self, data: bytes) -> None:
        # Anything else is a marker, such as [DONE].
        if not data.lstrip().startswith(b"{"):
            return
        try:
            event = json.loads(data)
            self._route.provider.read_event(event, self._call.reply)
            if self._call.events is not None:
                self._call.events.append(event)
            self._event_count += 1
        except (ValueError, AttributeError, TypeError, RecursionError):
            self._is_damaged = True
