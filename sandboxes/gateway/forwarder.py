"""Sends one request on with the real key, waits out what passes, and tells the client how it went."""

import json
import time
from contextlib import closing

import httpx
from django.conf import settings

from sandboxes.gateway.json_http import JsonHandler, error_body
from sandboxes.gateway.reply_relay import Relay
from sandboxes.gateway.session import GatewaySession
from sandboxes.gateway.traffic import Call
from sandboxes.providers import failures
from sandboxes.providers.conditions import AGENTS, Condition
from sandboxes.providers.failures import Failure
from sandboxes.providers.pricing import Usage
from sandboxes.providers.protocol import Reply

# Before the first answer there is no paid work to save by waiting, so the attempt may as well make room for another.
_FIRST_PATIENCE_SECONDS = 3
_MOST_ERROR_BYTES = 2**20
# What the client is told of a failure whose own status was none of an error's. Any other gets 502.
_STATUSES: dict[Condition, int] = {"key_rejected": 401, "no_credit": 402, "not_allowed": 403, "rate_limit": 429}


class Forwarding:
    def __init__(self, session: GatewaySession, call: Call, client: JsonHandler) -> None:
        self._session, self._route, self._call, self._client = session, session.route, call, client
        self._title = session.route.provider.title

    def send(self, upstream: httpx.Client, request: httpx.Request) -> None:
        call, waited, pause = self._call, 0, 1
        call.sent_bytes = len(request.content)
        while refusal := self._send_once(upstream, request):
            wait, pause = max(call.retry_after, pause), min(2 * pause, 30)
            waited += wait
            if waited > self._patience() or self._session.closed.wait(wait):
                self._refuse(*refusal)
                return
            call.heard = time.monotonic()
            if call.reply.condition != "unknown_error":
                call.lost_seconds = call.heard - call.started

    def _patience(self) -> int:
        """Returns for how many seconds the request that has just failed may be sent again."""
        condition = self._call.reply.condition
        if condition not in ("rate_limit", "outage", "bad_reply", "unknown_error"):
            return 0
        patience: int = settings.PATIENCE_SECONDS
        is_worth_it = self._session.traffic.answered and condition != "unknown_error"
        return patience if is_worth_it else min(patience, _FIRST_PATIENCE_SECONDS)

    def _send_once(self, upstream: httpx.Client, request: httpx.Request) -> tuple[int, bytes] | None:
        """Returns the status and the body of a failure that the client has yet to hear of."""
        call = self._call
        call.reply, call.error, call.retry_after = Reply(), "", 0
        try:
            with closing(upstream.send(request, stream=True)) as response:
                return self._relay(response) if response.status_code == 200 else self._refusal(response)
        # The last is what httpx raises once the attempt has ended and closed it.
        except (httpx.HTTPError, httpx.InvalidURL, ValueError, RuntimeError) as error:
            if isinstance(error, httpx.ReadTimeout):
                self._fail(Failure("stalled", f"{self._title} was silent for {settings.STALL_SECONDS} s."))
            else:
                self._fail(Failure("outage", f"{self._title} could not be reached ({type(error).__name__})."))
            return 502, b""

    def _relay(self, response: httpx.Response) -> tuple[int, bytes] | None:
        call, relay = self._call, Relay(self._route, self._call, self._client, response)
        call.began = True
        if failure := relay.read():
            self._fail(failure)
            # A reply that says what it cost must stay on the account, so it is left to the client to ask again.
            was_billed = call.reply.microdollars or (failure.condition == "bad_reply" and call.reply.usage != Usage())
            is_for_the_client = was_billed or failure.condition in (*AGENTS, "stalled", "cut_short")
            if relay.is_holding and not is_for_the_client:
                call.began, call.reply.usage = False, Usage()
                return 200, b""
        relay.finish()
        return None

    def _refusal(self, response: httpx.Response) -> tuple[int, bytes]:
        body = bytearray()
        for chunk in response.iter_bytes():
            body += chunk
            if len(body) > _MOST_ERROR_BYTES:
                break
        self._fail(failures.of_response(response, bytes(body), self._title, self._route.key))
        return response.status_code, failures.without_key(bytes(body), self._route.key)

    def _fail(self, failure: Failure) -> None:
        self._call.fail(failure.condition, failure.message, failure.retry_after)

    def _refuse(self, status: int, body: bytes) -> None:
        """Tells the client of the failure, as an error that it cannot take for anything else."""
        call, condition = self._call, self._call.reply.condition
        if not 400 <= status < 600:
            status, body = _STATUSES.get(condition, 502), b""
        if condition == "unknown_error":
            # No client tries this status again, so one that cannot go on ends at once.
            status = 400
        if condition == "key_rejected" or not _is_json(body):
            body = error_body(status, call.error)
        headers = {"x-should-retry": "false"} | ({"retry-after": str(call.retry_after)} if call.retry_after else {})
        self._client.tell(self._client.send_whole, status, body, headers)


def _is_json(body: bytes) -> bool:
    try:
        return isinstance(json.loads(body), dict)
    except (ValueError, RecursionError):
        return False
