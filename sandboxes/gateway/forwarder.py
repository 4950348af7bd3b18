"""Sends one request to the provider with the real key, retries transient failures, and reports the rest."""

import json
import time
from contextlib import closing

import httpx
from django.conf import settings

from sandboxes.gateway.json_http import JsonHandler, error_body
from sandboxes.gateway.reply_relay import ReplyRelay
from sandboxes.gateway.session import GatewaySession
from sandboxes.gateway.traffic import Call
from sandboxes.providers import failures
from sandboxes.providers.conditions import CAUSED_BY_AGENT, Condition
from sandboxes.providers.failures import Failure
from sandboxes.providers.pricing import Usage
from sandboxes.providers.protocol import Reply

# Before the first answer there is no paid work to save by waiting, so the attempt may as well make room for another.
_SHORT_RETRY_SECONDS = 3
_MAX_ERROR_BYTES = 2**20
# The status that the client gets for a failure that came without an error status. Any other condition gets 502.
_CLIENT_STATUSES: dict[Condition, int] = {
    Condition.KEY_REJECTED: 401,
    Condition.NO_CREDIT: 402,
    Condition.NOT_ALLOWED: 403,
    Condition.RATE_LIMIT: 429,
}
_RETRIED = (Condition.RATE_LIMIT, Condition.OUTAGE, Condition.BAD_REPLY, Condition.UNKNOWN_ERROR)


class Forwarder:
    """Sends one request from a sandbox to the provider, and sends it again after transient failures."""

    def __init__(self, session: GatewaySession, call: Call, client: JsonHandler) -> None:
        self._session = session
        self._route = session.route
        self._title = session.route.provider.title
        self._call = call
        self._client = client

    def forward(self, upstream: httpx.Client, request: httpx.Request) -> None:
        """Sends a request to the provider, and passes the reply or the final error on to the client in the sandbox.

        A transient failure is retried, with a longer pause each time, until the time allowed for retries is used up
        or the gateway session closes.
        """
        call = self._call
        call.sent_bytes = len(request.content)
        waited = 0
        backoff = 1
        while error := self._send_once(upstream, request):
            wait = max(call.retry_after, backoff)
            backoff = min(2 * backoff, 30)
            waited += wait
            if waited > self._retry_window() or self._session.closed.wait(wait):
                self._send_error(*error)
                return
            call.last_heard = time.monotonic()
            if call.reply.condition != Condition.UNKNOWN_ERROR:
                call.lost_seconds = call.last_heard - call.started

    def _retry_window(self) -> int:
        """Returns for how many seconds in all the request that has just failed may be retried."""
        condition = self._call.reply.condition
        if condition not in _RETRIED:
            return 0
        seconds: int = settings.PATIENCE_SECONDS
        if self._session.traffic.answered and condition != Condition.UNKNOWN_ERROR:
            return seconds
        return min(seconds, _SHORT_RETRY_SECONDS)

    def _send_once(self, upstream: httpx.Client, request: httpx.Request) -> tuple[int, bytes] | None:
        """Sends the request to the provider once. Returns None if the reply was passed on to the client.

        Otherwise it records the failure, sends the client nothing, and returns the failure's HTTP status and body.
        """
        call = self._call
        call.reply = Reply()
        call.error = ""
        call.retry_after = 0
        if call.events:
            call.events.clear()
        try:
            with closing(upstream.send(request, stream=True)) as response:
                return self._relay(response) if response.status_code == 200 else self._read_error(response)
        # The last is what httpx raises once the attempt has ended and closed it.
        except (httpx.HTTPError, httpx.InvalidURL, ValueError, RuntimeError) as error:
            if isinstance(error, httpx.ReadTimeout):
                self._fail(Failure(Condition.STALLED, f"{self._title} was silent for {settings.STALL_SECONDS} s."))
            else:
                self._fail(Failure(Condition.OUTAGE, f"{self._title} could not be reached ({type(error).__name__})."))
            return 502, b""

    def _relay(self, response: httpx.Response) -> tuple[int, bytes] | None:
        """Passes a provider's response whose status is 200 on to the client, and returns None.

        If the response turns out to be a failure that the client has not seen and need not see, nothing is passed on. A
        status and an empty body are then returned, so that the request can be retried.
        """
        call = self._call
        relay = ReplyRelay(self._route, call, self._client, response)
        call.was_accepted = True
        if failure := relay.read():
            self._fail(failure)
            if relay.is_buffering and not _must_reach_client(call.reply):
                call.was_accepted = False
                call.reply.usage = Usage()
                return 200, b""
        relay.finish()
        return None

    def _read_error(self, response: httpx.Response) -> tuple[int, bytes]:
        body = bytearray()
        for chunk in response.iter_bytes():
            body += chunk
            if len(body) > _MAX_ERROR_BYTES:
                break
        self._fail(failures.from_response(response, bytes(body), self._title, self._route.key))
        return response.status_code, failures.redact_key(bytes(body), self._route.key)

    def _fail(self, failure: Failure) -> None:
        self._call.fail(failure.condition, failure.message, failure.retry_after)

    def _send_error(self, status: int, body: bytes) -> None:
        """Sends the request's failure to the client as an HTTP error with a JSON body, marked as not to be retried."""
        call = self._call
        condition = call.reply.condition
        if not 400 <= status < 600:
            status = _CLIENT_STATUSES.get(condition, 502)
            body = b""
        if condition == Condition.UNKNOWN_ERROR:
            # No client tries this status again, so one that cannot go on ends at once.
            status = 400
        if condition == Condition.KEY_REJECTED or not _is_json_object(body):
            body = error_body(status, call.error)
        headers = {"x-should-retry": "false"}
        if call.retry_after:
            headers["retry-after"] = str(call.retry_after)
        self._client.try_send(self._client.send_body, status, body, headers)


def _must_reach_client(reply: Reply) -> bool:
    """Says whether a failed reply must be passed on to the client unchanged, instead of being retried by the gateway.

    That is so if the reply was billed, stalled or was cut short, or if the agent caused the failure. The client then
    decides whether to ask again.
    """
    # A reply that says what it cost must be counted.
    was_billed = bool(reply.microdollars) or (reply.condition == Condition.BAD_REPLY and reply.usage != Usage())
    return was_billed or reply.condition in (*CAUSED_BY_AGENT, Condition.STALLED, Condition.CUT_SHORT)


def _is_json_object(body: bytes) -> bool:
    try:
        return isinstance(json.loads(body), dict)
    except (ValueError, RecursionError):
        return False
