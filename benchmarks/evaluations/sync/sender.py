"""A user's side of syncing, which signs this machine in to a server and sends it the results of finished runs."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import httpx
from django.conf import settings
from django.urls import reverse
from django.utils import timezone
from pydantic import Field

from benchmarks.evaluations import run_records
from benchmarks.runs.models import Attempt, Run
from fullbench.error_codes import Code
from fullbench.errors import NextStep, Refusal
from fullbench.host import http, remote_hosts, storage
from fullbench.util.text import one_line
from fullbench.util.values import Value
from fullbench.workspaces import provider_keys
from fullbench.workspaces.models import Member

_LOOPBACK = ("localhost", "127.0.0.1")


class Login(Value):
    """The server and workspace that this machine sends its runs to, with the API token for them."""

    server: str
    token: str = Field(repr=False)
    workspace: str
    workspace_id: int
    # Runs from before this moment are sent only on request.
    since: datetime

    @property
    def destination(self) -> str:
        return f"{self.server} {self.workspace_id}"


def current_login() -> Login | None:
    with suppress(FileNotFoundError):
        return Login.model_validate_json(_login_file().read_bytes())
    return None


def parse_server_url(typed: str) -> str:
    """Returns a server's origin from a typed address, and refuses plain HTTP to any machine but this one."""
    parts = urlsplit(remote_hosts.parse_base_url(typed))
    if parts.scheme != "https" and parts.hostname not in _LOOPBACK:
        raise Refusal(Code.BAD_ADDRESS, "A token is sent only over HTTPS.", "Give the server's https:// address.")
    return f"{parts.scheme}://{parts.netloc}"


def log_in(server: str, typed_token: str) -> Login:
    """Checks an API token with a Fullbench server, and returns the Login that syncing will use.

    The login, with its token, is saved as secrets/login.json in the data folder, and replaces any earlier login.
    """
    token = provider_keys.parse_pasted_key(typed_token, "", "What was given")
    if not token.startswith("fbt_"):
        advice = "Make one on the workspace's API tokens page."
        raise Refusal(Code.BAD_TOKEN, "That is not an API token of Fullbench's.", advice)
    response = _request(server, token, body=None)
    try:
        login = Login(
            server=server,
            token=token,
            workspace=one_line(response["workspace"]),
            workspace_id=response["workspace_id"],
            since=timezone.now(),
        )
    except (LookupError, TypeError, ValueError):
        raise _not_a_fullbench_server(server) from None
    previous = current_login()
    if previous and previous.destination == login.destination:
        login = login.model_copy(update={"since": previous.since})
    storage.write_atomically(_login_file(), login.model_dump_json().encode())
    return login


def log_out() -> None:
    _login_file().unlink(missing_ok=True)


def unsent_runs(member: Member, login: Login, include_earlier: bool = False) -> list[Run]:
    """Returns the workspace's ended runs that have not been sent to the login's server since they were last resumed.

    Runs that were last started or resumed before the login are left out, unless `include_earlier` is set.
    """
    runs = Run.objects.filter(version__benchmark__workspace=member.workspace).select_related("version__benchmark")
    ended = runs.exclude(pk__in=Attempt.objects.filter(outcome="").values("entrant__run"))
    unsent = []
    for run in ended.prefetch_related("deliveries"):
        is_since_login = (run.resumed_at or run.started_at) >= login.since
        was_sent = any(
            delivery.destination == login.destination and delivery.resumed_at == run.resumed_at
            for delivery in run.deliveries.all()
        )
        if (include_earlier or is_since_login) and not was_sent:
            unsent.append(run)
    return unsent


def send_runs(member: Member, login: Login, include_earlier: bool = False) -> Iterator[tuple[Run, str]]:
    """Sends the record of each ended, unsent run to the login's server, and yields the run with its URL there.

    Each run that is sent gets a Delivery row, so that it is not sent twice. `include_earlier` also sends runs from
    before the login. A record that the server finds too large or malformed does not hold up the others, and the last
    such refusal is raised at the end. Any other refusal is raised at once.
    """
    refusal = None
    for run in unsent_runs(member, login, include_earlier):
        try:
            response = _request(login.server, login.token, run_records.build_record(run).json_for_server())
        except Refusal as error:
            if error.code not in (Code.REQUEST_TOO_LARGE, Code.BAD_RECORD):
                raise
            refusal = Refusal(error.code, f"{run}: {error.message}", *error.next_steps)
            continue
        run.deliveries.update_or_create(destination=login.destination, defaults={"resumed_at": run.resumed_at})
        yield run, login.server + one_line(str(response.get("path", "")))
    if refusal:
        raise refusal


def _request(server: str, token: str, body: str | None) -> dict[str, Any]:
    """Calls a Fullbench server's sync endpoint, and returns the JSON reply. Refuses if the server cannot be reached.

    With a `body`, it posts that run record. With none, it asks which workspace the API token belongs to.
    """
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    method = "POST" if body else "GET"
    try:
        with http.create_client(server) as client:
            response = client.request(method, server + reverse("sync"), content=body, headers=headers)
    except httpx.HTTPError as error:
        next_step = NextStep("Send what is waiting later.", "fullbench sync")
        raise Refusal(Code.SERVER_UNREACHABLE, f"{server} could not be reached.", next_step) from error
    return _parse_response(server, response)


def _parse_response(server: str, response: httpx.Response) -> dict[str, Any]:
    if response.status_code == 413:
        raise Refusal(Code.REQUEST_TOO_LARGE, "It has more attempts than the server takes at once.")
    try:
        content = dict(response.json())
        if response.is_success:
            return content
        code = one_line(content["error"]["code"])[:500]
        message = one_line(content["error"]["message"])[:500]
    except (ValueError, LookupError, TypeError):
        raise _not_a_fullbench_server(server, f" It answered {response.status_code}.") from None
    # A server of a later release may have a code that this one does not know.
    known_code = Code(code) if code in list(Code) else Code.BAD_SERVER
    next_step = NextStep("Sign in with another token.", "fullbench login") if "token" in message else ""
    raise Refusal(known_code, f"{server} refused: {message}", next_step)


def _not_a_fullbench_server(server: str, detail: str = "") -> Refusal:
    message = f"{server} did not answer as a Fullbench server does.{detail}"
    return Refusal(Code.BAD_SERVER, message, "Check the address.")


def _login_file() -> Path:
    return Path(settings.DATA_DIR, "secrets", "login.json")
