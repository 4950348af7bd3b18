"""Reads a reply whose status is 200 as it streams back, and passes it on to the client.

Providers send some errors inside such a reply. So its start is held back until the model has written something: up to
then the client has heard nothing, and the request can be sent again.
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
from sandboxes.providers.conditions import AGENTS
from sandboxes.providers.failures import Failure

# A client that hears nothing for minutes gives up, so a provider's signs of life are not held back for long.
_LONGEST_HOLD_SECONDS = 20
_MOST_HELD_BYTES = 2**22


class Relay:
    def __init__(self, route: Route, call: Call, client: JsonHandler, response: httpx.Response) -> None:
        self._route, self._call, self._client, self._response = route, call, client, response
        kind = response.headers.get("content-type", "")
        self._kind = kind if kind and kind.isascii() else "application/json"
        self._held = bytearray()
        self._started = time.monotonic()
        self._events, self._is_damaged = 0, False
        self.is_holding = True

    def read(self) -> Failure | None:
        """Reads the reply to its end, and returns why it is no answer, if it is none."""
        reply, title = self._call.reply, self._route.provider.title
        broke_off = None
        try:
            # A reply is paid for whether or not the client stays to hear it, so it is read to its end.
            for event in streams.parse_events(self._kind, self._chunks()):
                self._read_event(event)
        # The second is what httpx raises once the attempt has ended and closed it.
        except (httpx.HTTPError, RuntimeError) as error:
            broke_off = error
        if reply.has_output:
            self._release()
        if reply.condition:
            if reply.condition == "unknown_error" and reply.has_output:
                reply.condition = "cut_short"
            return failures.of_reply(reply, title, self._route.key)
        if self._call.is_free and not broke_off:
            return None
        if isinstance(broke_off, httpx.ReadTimeout) and not reply.complete:
            return Failure("stalled", f"{title} was silent for {settings.STALL_SECONDS} s.")
        is_stream = streams.is_stream(self._kind)
        if not reply.complete and (broke_off or (is_stream and self._events)):
            return Failure("cut_short", f"{title} cut its reply short.")
        if not reply.is_answer or self._is_damaged or is_stream != self._call.is_streamed:
            return Failure("bad_reply", f"{title} answered 200 with something other than the model's reply.")
        return None

    def finish(self) -> None:
        """Passes on what is still held, and ends the reply. One that broke off is broken off for the client too."""
        self._release()
        reply = self._call.reply
        if reply.condition and reply.condition not in AGENTS and not reply.complete:
            self._client.close_connection = True
        else:
            self._client.tell(self._client.send_chunk, b"")

    def _chunks(self) -> Iterator[bytes]:
        """Yields each chunk to be read, and then passes it on or holds it."""
        ending = b""
        for chunk in filter(None, self._response.iter_bytes()):
            self._call.heard, ending = time.monotonic(), (ending + chunk[-4:])[-4:]
            yield chunk
            self._pass_on(chunk)
        # A client drops a last event that no empty line follows.
        if "event-stream" in self._kind and ending and not ending.endswith((b"\n\n", b"\r\n\r\n")):
            self._pass_on(b"\n\n")

    def _pass_on(self, chunk: bytes) -> None:
        self._held += chunk
        reply = self._call.reply
        is_overdue = time.monotonic() - self._started > _LONGEST_HOLD_SECONDS and not reply.condition
        if not self.is_holding or reply.has_output or is_overdue or len(self._held) > _MOST_HELD_BYTES:
            self._release()

    def _release(self) -> None:
        if self.is_holding:
            self.is_holding = False
            self._client.tell(self._client.begin_stream, self._kind)
        if self._held:
            self._client.tell(self._client.send_chunk, failures.without_key(bytes(self._held), self._route.key))
            self._held.clear()

    def _read_event(self, data: bytes) -> None:
        # Anything else is a mark, such as [DONE].
        if not data.lstrip().startswith(b"{"):
            return
        try:
            self._route.provider.read(json.loads(data), self._call.reply)
            self._events += 1
        except (ValueError, AttributeError, TypeError, RecursionError):
            self._is_damaged = True
