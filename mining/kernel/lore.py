"""When a kernel patch was first posted, from a public-inbox archive such as lore.kernel.org."""

import json
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime
from urllib.parse import unquote
from xml.etree import ElementTree

import httpx
from django.conf import settings

from fullbench.errors import Fault
from fullbench.host import caches, http
from fullbench.util.text import one_line
from fullbench.util.values import digest_of

PAUSE_SECONDS = 1.0
ANSWER_SECONDS = 20.0

_ATOM = {"": "http://www.w3.org/2005/Atom"}
_MOST_BYTES = 32 * 2**20
_MOST_LINKS = 3
_LINK = re.compile(
    r"(?im)^(?:Link: *https?://(?:lore\.kernel\.org|lkml\.kernel\.org|(?:patch\.)?msgid\.link)/(?:[\w.-]+/)?"
    r"|Message-Id: *<)([^\s/<>\"]+(?:@|%40)[^\s/<>\"#]+)"
)
_TAGS = re.compile(r"\A(?:\s*\[[^\]]*\])*")


class Unknown(Fault):
    """The archive gave no answer that can be believed. Ask again later."""


@dataclass(frozen=True)
class Patch:
    patch_id: str
    # As git has them. They are used for the search, and not kept.
    message: str
    author: str
    address: str


@dataclass(frozen=True)
class _Mail:
    day: str
    title: str
    # Digests of the sender's name and address.
    sender: list[str]


def first_posted(patch: Patch) -> date | None:
    """None if it was never posted. A patch id misses earlier revisions, which its links and its subject may find."""
    subject, author = _plain(patch.message.partition("\n")[0]), _digests(patch.author, patch.address)
    found = _search(f"patchid:{patch.patch_id}") if patch.patch_id else []
    titles = {subject, *(_plain(mail.title) for mail in found if _is_patch(mail))}
    for message_id in _LINK.findall(patch.message)[:_MOST_LINKS]:
        # A link may as well lead to a report, or to someone else's patch.
        linked = [mail for mail in _search(f"mid:{_phrase(unquote(message_id))}") if _is_patch(mail)]
        found += [mail for mail in linked if _plain(mail.title) in titles or set(mail.sender) & set(author)]
    for title in sorted({subject, *(_plain(mail.title) for mail in found if _is_patch(mail))} - {""})[:_MOST_LINKS]:
        alike = _search(f"s:{_phrase(title)} AND (f:{_phrase(patch.address)} OR f:{_phrase(patch.author)})")
        found += [mail for mail in alike if _is_patch(mail) and _plain(mail.title) == title]
    return min((date.fromisoformat(mail.day) for mail in found), default=None)


def _is_patch(mail: _Mail) -> bool:
    tags = _TAGS.match(mail.title)
    return bool(tags and re.search(r"(?i)PATCH|RFC|\d/\d|\bv\d", tags[0]))


def _plain(title: str) -> str:
    return one_line(_TAGS.sub("", title, count=1)).casefold().removesuffix(".")


def _phrase(text: str) -> str:
    """Within quotes nothing is an operator, but the archive takes curly ones for straight."""
    return '"' + one_line(re.sub(r'["“”\\]', " ", text))[:300] + '"'


def _digests(*words: str) -> list[str]:
    return [digest_of(one_line(word).casefold()) for word in words if word.strip()]


def _search(query: str) -> list[_Mail]:
    """An answer is kept, as what was posted before a commit does not change. All workers here take turns."""
    url = f"{settings.LORE_URL}/all/"
    kept, turn = caches.folder("lore") / digest_of([url, query]), caches.folder("lore") / "turn"
    with caches.locked(turn):
        with suppress(FileNotFoundError, ValueError):
            return [_Mail(**mail) for mail in json.loads(kept.read_text())]
        with suppress(FileNotFoundError):
            time.sleep(min(PAUSE_SECONDS, max(0, turn.stat().st_mtime + PAUSE_SECONDS - time.time())))
        try:
            mails = _ask(url, query)
        finally:
            turn.touch()
        kept.write_text(json.dumps([vars(mail) for mail in mails]))
    return mails


def _ask(url: str, query: str) -> list[_Mail]:
    body, deadline = bytearray(), time.monotonic() + 3 * ANSWER_SECONDS
    try:
        with (
            http.create_client(url, seconds=ANSWER_SECONDS) as session,
            session.stream("GET", url, params={"q": query, "x": "A", "o": "-1"}) as response,
        ):
            for chunk in http.iter_chunks(response):
                body += chunk
                if len(body) > _MOST_BYTES or time.monotonic() > deadline:
                    raise Unknown(f"{url} sent an answer that did not end.")
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise Unknown(f"{url} could not be reached: {str(error) or type(error).__name__}.") from error
    # Any server says 404 to a wrong address, so the archive's own words must be there.
    if response.status_code == 404 and b"No results found" in body:
        return []
    if response.status_code != 200:
        raise Unknown(f"{url} answered {response.status_code} {response.reason_phrase}.")
    try:
        return list(_mails(bytes(body)))
    except (ElementTree.ParseError, ValueError, LookupError, OverflowError) as error:
        raise Unknown(f"{url} sent something other than search results, such as a check for robots.") from error


def _mails(body: bytes) -> Iterator[_Mail]:
    feed = ElementTree.fromstring(body)
    if feed.tag != f"{{{_ATOM['']}}}feed":
        raise ValueError(feed.tag)
    for entry in feed.iterfind("entry", _ATOM):
        received, title, *sender = (
            entry.findtext(name, "", _ATOM) for name in ("updated", "title", "author/name", "author/email")
        )
        yield _Mail(
            datetime.fromisoformat(received.strip()).astimezone(UTC).date().isoformat(), title, _digests(*sender)
        )
