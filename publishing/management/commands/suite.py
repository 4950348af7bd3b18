"""`fullbench suite` makes, builds, runs and publishes one leaderboard across several repositories."""

import shlex
from argparse import ArgumentParser
from datetime import date
from typing import Any

from django.core.management.base import CommandParser

from benchmarks.cli import run_options, suites
from benchmarks.runs.versions import freezer
from benchmarks.suites import actions, repository_lists, suite_runs
from benchmarks.suites.actions import Candidates
from benchmarks.suites.models import Suite
from benchmarks.suites.repository_lists import Entry
from fullbench.cli import base, files
from fullbench.cli.base import JsonFields
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.util.text import format_count
from fullbench.workspaces.local import local_member
from fullbench.workspaces.models import Member
from mining import dates
from publishing import cli
from publishing.actions import suite_publications

_ACTIONS = {
    "create": "make a suite of repositories, local paths or benchmarks",
    "add": "add members to it",
    "drop": "take members out of it; one that was run is disclosed",
    "mine": "mine every member, and forecast what the suite can measure",
    "build": "mine, draft, validate and freeze every member",
    "run": "run entrants on every member, under one budget",
    "cancel": "stop its runs",
    "report": "show its leaderboard",
    "publish": "sign its results, and put them on a public page",
    "delete": "delete a suite that was never published; its members stay",
    "list": "list the suites",
}


class Command(base.Command):
    help = "Make, build, run and publish one leaderboard across several repositories."
    member: Member

    def add_arguments(self, parser: CommandParser) -> None:
        parsers = base.add_actions(parser, _ACTIONS)
        for name in _ACTIONS.keys() - {"list"}:
            parsers[name].add_argument("name", metavar="NAME", help="the suite")
        for name in ("create", "add"):
            _add_member_options(parsers[name])
        create = parsers["create"]
        create.add_argument(
            "--most-per-repository",
            metavar="N",
            type=base.whole_number(1, 10**6),
            help="only each one's newest N tasks",
        )
        create.add_argument(
            "--minutes",
            type=base.whole_number(1, freezer.MAX_AGENT_MINUTES),
            default=freezer.DEFAULT_AGENT_MINUTES,
            help="every agent's time limit; default: %(default)s",
        )
        parsers["drop"].add_argument("members", metavar="MEMBER", nargs="+", help="a benchmark, or its repository")
        run_options.add_options(parsers["run"])
        parsers["publish"].add_argument("--address", required=True, help="the page will be at /b/ADDRESS")
        parsers["publish"].add_argument("--title", required=True)
        parsers["publish"].add_argument("--description", default="")

    def act(self, **options: Any) -> JsonFields:
        self.member = local_member()
        if options["action"] == "list":
            return self._list()
        if options["action"] == "create":
            return self._create(options)
        suite = Suite.objects.of(self.member).named(options["name"])
        fields: JsonFields = getattr(self, f"_do_{options['action']}")(suite, options)
        return {"name": suite.name, **fields}

    def _list(self) -> JsonFields:
        listed = [
            {"name": suite.name, "private": suite.is_private, "members": len(suite.current_members())}
            for suite in Suite.objects.of(self.member)
        ]
        self.terminal.table(["Suite", "Members"], [(each["name"], each["members"]) for each in listed])
        if not listed:
            self.terminal.say("There are no suites yet.")
            self.terminal.next("fullbench suite create NAME REPO…")
        return {"suites": listed}

    def _create(self, options: dict[str, Any]) -> JsonFields:
        since, until = _parse_window(options)
        candidates = self._find_candidates(options)
        most = options["most_per_repository"]
        suite = actions.create_suite(self.member, options["name"], candidates, since, until, most, options["minutes"])
        return self._show_added(suite, candidates)

    def _do_add(self, suite: Suite, options: dict[str, Any]) -> JsonFields:
        since, until = _parse_window(options)
        candidates = self._find_candidates(options)
        actions.add_members(self.member, suite, candidates, since, until)
        return self._show_added(suite, candidates)

    def _do_drop(self, suite: Suite, options: dict[str, Any]) -> JsonFields:
        dropped = actions.drop_members(self.member, suite, options["members"])
        self.terminal.say(
            f"Dropped {format_count(len(dropped), 'member')}. The next version discloses any that was run."
        )
        return suites.show_members(self.terminal, suite)

    def _do_mine(self, suite: Suite, options: dict[str, Any]) -> JsonFields:
        fields = suites.mine(self.terminal, self.member, suite) | suites.show_members(self.terminal, suite)
        self.terminal.next(f"fullbench suite build {suite}")
        return fields

    def _do_build(self, suite: Suite, options: dict[str, Any]) -> JsonFields:
        fields = suites.build(self.terminal, self.member, suite) | suites.show_members(self.terminal, suite)
        if not any(member["version"] for member in fields["members"]):
            problems = " ".join(f"{member['name']}: {member['problem']}" for member in fields["members"][:3])
            raise Refusal(Code.NOT_FROZEN, f"No member of {suite} could be built. {problems}")
        self.terminal.next(f"fullbench suite run {suite} --entrant CLIENT:MODEL")
        return fields

    def _do_run(self, suite: Suite, options: dict[str, Any]) -> JsonFields:
        order = run_options.parse_order(options)
        if options["dry_run"]:
            return suites.show_dry_run(self.terminal, suite_runs.plan_suite_run(self.member, suite, order))
        fields = suites.run_order(self.terminal, self.member, suite, order, options["yes"])
        if fields["complete"] and not suite.is_private:
            self.terminal.next(f"fullbench suite publish {suite} --address ADDRESS --title TITLE")
        return fields

    def _do_cancel(self, suite: Suite, options: dict[str, Any]) -> JsonFields:
        cancelled = suite_runs.cancel_suite_runs(self.member, suite)
        self.terminal.say(f"Cancelled {format_count(cancelled, 'attempt')}. What is graded is kept.")
        return {"attempts": cancelled}

    def _do_report(self, suite: Suite, options: dict[str, Any]) -> JsonFields:
        return suites.show_report(self.terminal, suite)

    def _do_publish(self, suite: Suite, options: dict[str, Any]) -> JsonFields:
        publication = suite_publications.publish_suite(
            self.member, suite, options["address"], options["title"], options["description"]
        )
        fields = cli.show_publication(self.terminal, publication)
        self.terminal.next(f"fullbench serve, or fullbench verify {shlex.quote(fields['snapshot'])}")
        return fields

    def _do_delete(self, suite: Suite, options: dict[str, Any]) -> JsonFields:
        actions.delete_suite(self.member, suite)
        self.terminal.say(f"Deleted the suite {suite}. Its benchmarks are kept.")
        return {}

    def _find_candidates(self, options: dict[str, Any]) -> Candidates:
        entries = [Entry(typed) for typed in options["members"]]
        if path := options["file"]:
            entries += repository_lists.parse_list(files.read_text(path, 4 * repository_lists.MAX_CHARACTERS), path)
        return actions.find_candidates(self.member, entries, allows_paths=True)

    def _show_added(self, suite: Suite, candidates: Candidates) -> JsonFields:
        fields = suites.show_members(self.terminal, suite)
        for repository, problem in candidates.problems.items():
            self.terminal.announce(f"Left out {repository}: {problem}", "yellow")
        self.terminal.next(f"fullbench suite build {suite}")
        left_out = [{"repository": repository, "problem": why} for repository, why in candidates.problems.items()]
        return {**fields, "left_out": left_out}


def _add_member_options(parser: ArgumentParser) -> None:
    parser.add_argument("members", metavar="REPO", nargs="*", help="a repository, a local path or a benchmark's name")
    parser.add_argument("--file", help="a list of them: one a line, or a column of a CSV file; - for standard input")
    parser.add_argument(
        "--since", metavar="DATE", help="the first day of each new benchmark's window; default: a year ago"
    )
    parser.add_argument("--until", metavar="DATE", help="its last day; default: leave it open")


def _parse_window(options: dict[str, Any]) -> tuple[date | None, date | None]:
    since, until = (dates.parse_date(options[name]) if options[name] else None for name in ("since", "until"))
    return since, until
