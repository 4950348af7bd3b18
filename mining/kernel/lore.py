"""Asks a public-inbox archive, such as lore.kernel.org, when a kernel patch was first posted."""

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

# The least time between two requests from this machine.
PAUSE_SECONDS = 1.0
TIMEOUT_SECONDS = 20.0

_ATOM_NAMESPACE = {"": "http://www.w3.org/2005/Atom"}
_MAX_RESPONSE_BYTES = 32 * 2**20
# The most links, and the most titles, that are searched for one patch.
_MAX_SEARCHES = 3
# A trailer that names a mail. It captures the mail's message id.
_MAIL_LINK = re.compile(
    r"(?im)^(?:Link: *https?://(?:lore\.kernel\.org|lkml\.kernel\.org|(?:patch\.)?msgid\.link)/(?:[\w.-]+/)?"
    r"|Message-Id: *<)([^\s/<>\"]+(?:@|%40)[^\s/<>\"#]+)"
)
# The start of a mail's title, such as "[PATCH v2 1/3]".
_TAGS = re.compile(r"\A(?:\s*\[[^\]]*\])*")


class LookupFailed(Fault):
    """The archive gave no answer that can be trusted. The lookup should be tried again later."""


@dataclass(frozen=True)
class Patch:
    """A commit to search for. Its message and author are as git has them, and are never stored."""

    patch_id: str
    message: str
    author_name: str
    author_email: str


@dataclass(frozen=True)
class _Mail:
    """An email found by searching the mailing list archive. Its field names are the JSON keys of cached searches."""

    day: str
    title: str
    # Digests of the sender's name and address.
    sender: list[str]


def first_posted(patch: Patch) -> date | None:
    """Searches the kernel's mailing list archive, and returns the day when any revision of a patch was first posted.

    Returns None if no posting is found. Raises `LookupFailed` if the archive gives no usable answer.
    """
    subject = _normalize_title(patch.message.partition("\n")[0])
    author = set(_digests(patch.author_name, patch.author_email))
    mails = _search(f"patchid:{patch.patch_id}") if patch.patch_id else []

    # A patch id misses earlier revisions, which the commit's links and its subject may find.
    titles = {subject, *_patch_titles(mails)}
    for message_id in _MAIL_LINK.findall(patch.message)[:_MAX_SEARCHES]:
        for mail in filter(_is_patch, _search(f"mid:{_quote(unquote(message_id))}")):
            # A link may as well lead to someone else's patch.
            if _normalize_title(mail.title) in titles or author.intersection(mail.sender):
                mails.append(mail)
    from_author = f"(f:{_quote(patch.author_email)} OR f:{_quote(patch.author_name)})"
    for title in sorted({subject, *_patch_titles(mails)} - {""})[:_MAX_SEARCHES]:
        results = _search(f"s:{_quote(title)} AND {from_author}")
        mails += [mail for mail in results if _is_patch(mail) and _normalize_title(mail.title) == title]
    return min((date.fromisoformat(mail.day) for mail in mails), default=None)


def _is_patch(mail: _Mail) -> bool:
    """Tells whether a mail's title marks it as a patch, and not as a reply or a report."""
    tags = _TAGS.match(mail.title)
    return bool(tags and re.search(r"(?i)PATCH|RFC|\d/\d|\bv\d", tags[0]))


def _patch_titles(mails: list[_Mail]) -> set[str]:
    return {_normalize_title(mail.title) for mail in mails if _is_patch(mail)}


def _normalize_title(title: str) -> str:
    return one_line(_TAGS.sub("", title, count=1)).casefold().removesuffix(".")


def _quote(text: str) -> str:
    """Returns a text as one quoted search phrase. The archive treats curly quotes as straight ones."""
    return '"' + one_line(re.sub(r'["“”\\]', " ", text))[:300] + '"'


def _digests(*words: str) -> list[str]:
    return [digest_of(one_line(word).casefold()) for word in words if word.strip()]


def _search(query: str) -> list[_Mail]:
    """Returns the emails that match a search query in the mailing list archive at FULLBENCH_LORE_URL.

    Results are cached on disk until pruning removes them, since the emails that were posted before a commit do not
    change. Requests from this machine are at least PAUSE_SECONDS apart. Raises `LookupFailed` if the archive gives no
    usable answer.
    """
    url = f"{settings.LORE_URL}/all/"
    cache_file = caches.folder("lore") / digest_of([url, query])
    # All workers on this machine lock this file, whose modification time is that of the last request.
    turn_file = caches.folder("lore") / "turn"
    with caches.locked(turn_file):
        with suppress(FileNotFoundError, ValueError):
            return [_Mail(**mail) for mail in json.loads(cache_file.read_text())]
        with suppress(FileNotFoundError):
            time.sleep(min(PAUSE_SECONDS, max(0, turn_file.stat().st_mtime + PAUSE_SECONDS - time.time())))
        try:
            mails = _request(url, query)
        finally:
            turn_file.touch()
        cache_file.write_text(json.dumps([vars(mail) for mail in mails]))
    return mails


def _request(url: str, query: str) -> list[_Mail]:
    body = bytearray()
    deadline = time.monotonic() + 3 * TIMEOUT_SECONDS
    try:
        with (
            http.create_client(url, seconds=TIMEOUT_SECONDS) as client,
            # These parameters ask for an Atom feed, oldest first.
            client.stream("GET", url, params={"q": query, "x": "A", "o": "-1"}) as response,
        ):
            for chunk in http.iter_chunks(response):
                body += chunk
                if len(body) > _MAX_RESPONSE_BYTES or time.monotonic() > deadline:
                    raise LookupFailed(f"{url} sent an answer that did not end.")
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise LookupFailed(f"{url} could not be reached: {str(error) or type(error).__name__}.") from error
    # Any server says 404 to a wrong address, so the archive's own text must be there.
    if response.status_code == 404 and b"No results found" in body:
        return []
    if response.status_code != 200:
        raise LookupFailed(f"{url} answered {response.status_code} {response.reason_phrase}.")
    try:
        return list(_parse_feed(bytes(body)))
    except (ElementTree.ParseError, ValueError, LookupError, OverflowError) as error:
        raise LookupFailed(f"{url} sent something other than search results, such as a check for robots.") from error


def _parse_feed(body: bytes) -> Iterator[_Mail]:
    feed = ElementTree.fromstring(body)
    if feed.tag != f"{{{_ATOM_NAMESPACE['']}}}feed":
        raise ValueError(feed.tag)
    for entry in feed.iterfind("entry", _ATOM_NAMESPACE):
        updated, title, name, email = (
            entry.findtext(tag, "", _ATOM_NAMESPACE) for tag in ("updated", "title", "author/name", "author/email")
        )
        day = datetime.fromisoformat(updated.strip()).astimezone(UTC).date()
        yield _Mail(day.isoformat(), title, _digests(name, email))
