"""Renders what only a suite's page has: its scores by repository and by language, and a view of each member."""

from typing import Any

from django.http import Http404

from benchmarks.reports import suite_report
from benchmarks.reports.leaderboards import Leaderboard
from fullbench.host import storage
from publishing.models import PublishedMember
from publishing.public import editions
from publishing.public.editions import Edition
from publishing.public.links import Links
from publishing.public.render.layout import render_html
from publishing.public.render.methodology import methodology_context
from publishing.signing import documents
from publishing.snapshot.suite_formats import SuiteSnapshot


class MemberGone(Exception):
    """The request is for a part of a member that is no longer served. The message says why."""


def suite_context(edition: Edition, snapshot: SuiteSnapshot) -> dict[str, Any]:
    recipes = {member.name: member.recipe for member in snapshot.members}
    late_changes = [documents.load_member(member).version for member in edition.served_members.values()]
    return {
        "breakdown": suite_report.break_down(edition.board, snapshot.tasks, recipes),
        "members": [(member, editions.name_of(member.repository)) for member in snapshot.members],
        "late_exclusions": sum(version.late_exclusions for version in late_changes),
        "late_edits": sum(version.late_edits for version in late_changes),
    }


def render_member(edition: Edition, links: Links, name: str) -> str:
    """Returns the HTML of one member: its own leaderboard, its method and its disclosed runs."""
    member = documents.load_member(find_member(edition, name))
    return render_html(
        "member.html",
        edition,
        links,
        canonical=links.absolute(links.number, "page-member", name),
        member=member,
        member_board=Leaderboard(member.results, member.entrants),
        repository_url=editions.real_url(member.source.repository),
        **methodology_context(member, max_exclusions=None),
    )


def read_member_snapshot(edition: Edition, links: Links, name: str) -> bytes:
    return storage.get(find_member(edition, name).document)


def find_member(edition: Edition, name: str) -> PublishedMember:
    """Returns a member that is served. Raises MemberGone for one that was removed, and Http404 for any other name."""
    if name in edition.removed_members:
        raise MemberGone(edition.removed_members[name])
    if name not in edition.served_members:
        raise Http404
    return edition.served_members[name]
