"""Signing this machine in to a server, and sending it the results of finished runs."""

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
    server: str
    token: str = Field(repr=False)
    workspace: str
    workspace_id: int
    since: datetime

    @property
    def destination(self) -> str:
        return f"{self.server} {self.workspace_id}"


def current() -> Login | None:
    with suppress(FileNotFoundError):
        return Login.model_validate_json(_file().read_bytes())
    return None


def server_named(typed: str) -> str:
    parts = urlsplit(remote_hosts.parse_base_url(typed))
    if parts.scheme != "https" and parts.hostname not in _LOOPBACK:
        raise Refusal(Code.BAD_ADDRESS, "A token is sent only over HTTPS.", "Give the server's https:// address.")
    return f"{parts.scheme}://{parts.netloc}"


def log_in(server: str, typed_token: str) -> Login:
    token = provider_keys.parse_pasted_key(typed_token, "", "What was given")
    if not token.startswith("fbt_"):
        raise Refusal(
            Code.BAD_TOKEN, "That is not an API token of Fullbench's.", "Make one on the workspace's API tokens page."
        )
    answer, before = _ask(server, token, None), current()
    try:
        login = Login(
            server=server,
            token=token,
            workspace=one_line(answer["workspace"]),
            workspace_id=answer["workspace_id"],
            since=timezone.now(),
        )
    except (LookupError, TypeError, ValueError):
        raise _not_ours(server) from None
    if before and before.destination == login.destination:
        login = login.model_copy(update={"since": before.since})
    storage.write_atomically(_file(), login.model_dump_json().encode())
    return login


def log_out() -> None:
    _file().unlink(missing_ok=True)


def waiting(member: Member, login: Login, earlier_too: bool = False) -> list[Run]:
    """Runs that have ended since the login, and that the server lacks as they now stand."""
    runs = Run.objects.filter(version__benchmark__workspace=member.workspace).select_related("version__benchmark")
    ended = runs.exclude(pk__in=Attempt.objects.filter(outcome="").values("entrant__run"))
    return [
        run
        for run in ended.prefetch_related("deliveries")
        if (earlier_too or (run.resumed_at or run.started_at) >= login.since)
        and not any(
            (sent.destination, sent.resumed_at) == (login.destination, run.resumed_at) for sent in run.deliveries.all()
        )
    ]


def send(member: Member, login: Login, earlier_too: bool = False) -> Iterator[tuple[Run, str]]:
    """Each that is sent, with its address there. One that is refused holds no other up."""
    refusal = None
    for run in waiting(member, login, earlier_too):
        try:
            answer = _ask(login.server, login.token, run_records.build_record(run).for_sending())
        except Refusal as error:
            if error.code not in (Code.REQUEST_TOO_LARGE, Code.BAD_RECORD):
                raise
            refusal = Refusal(error.code, f"{run}: {error.message}", *error.next_steps)
            continue
        run.deliveries.update_or_create(destination=login.destination, defaults={"resumed_at": run.resumed_at})
        yield run, login.server + one_line(str(answer.get("path", "")))
    if refusal:
        raise refusal


def _ask(server: str, token: str, body: str | None) -> dict[str, Any]:
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    try:
        with http.create_client(server) as client:
            response = client.request(
                "POST" if body else "GET", server + reverse("sync"), content=body, headers=headers
            )
    except httpx.HTTPError as error:
        raise Refusal(
            Code.SERVER_UNREACHABLE,
            f"{server} could not be reached.",
            NextStep("Send what is waiting later.", "fullbench sync"),
        ) from error
    if response.status_code == 413:
        raise Refusal(Code.REQUEST_TOO_LARGE, "It has more attempts than the server takes at once.")
    try:
        answer = dict(response.json())
        if response.is_success:
            return answer
        code, message = (one_line(answer["error"][name])[:500] for name in ("code", "message"))
    except (ValueError, LookupError, TypeError):
        raise _not_ours(server, f" It answered {response.status_code}.") from None
    # A server of a later release may have a code that this one does not know.
    known_code = Code(code) if code in list(Code) else Code.BAD_SERVER
    step = NextStep("Sign in with another token.", "fullbench login") if "token" in message else ""
    raise Refusal(known_code, f"{server} refused: {message}", step)


def _not_ours(server: str, more: str = "") -> Refusal:
    return Refusal(Code.BAD_SERVER, f"{server} did not answer as a Fullbench server does.{more}", "Check the address.")


def _file() -> Path:
    return Path(settings.DATA_DIR, "secrets", "login.json")
