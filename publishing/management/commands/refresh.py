"""`fullbench refresh` builds, runs and publishes the next version of a benchmark or a suite."""

from typing import Any

from django.core.management.base import CommandParser
from django.utils import timezone

from benchmarks.cli import runs, suites
from benchmarks.cli.base import dollars_argument, split_commas
from benchmarks.suites.actions import find_suite_or_benchmark
from fullbench.cli import base
from fullbench.cli.base import JsonFields
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.jobs import foreground
from fullbench.mail.models import Email
from fullbench.util.text import format_dollars
from fullbench.workspaces.local import local_member
from fullbench.workspaces.models import Member
from publishing import cli
from publishing.models import RefreshSchedule, Subject
from publishing.refreshing import refresher, schedules
from publishing.refreshing.refresher import Refresher
from sandboxes import backends


class Command(base.Command):
    help = "Mine, validate, freeze, run and publish the next version, paying only for what is new."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", metavar="NAME", help="a suite or a benchmark")
        parser.add_argument(
            "--entrant",
            metavar="CLIENT:MODEL",
            action="extend",
            nargs="+",
            help="add these to those that have been run",
        )
        parser.add_argument(
            "--budget",
            metavar="USD",
            type=dollars_argument,
            help="stop at this model cost, and do not ask; default: 100",
        )
        parser.add_argument(
            "--every",
            choices=[*RefreshSchedule.Period.values, "never"],
            help="have the workers do it, now and at this interval, or stop them; needs --budget",
        )
        parser.add_argument(
            "--dry-run", action="store_true", help="build the version, show the estimate, and run nothing"
        )
        parser.add_argument("--yes", "-y", action="store_true", help="do not ask")

    def act(self, **options: Any) -> JsonFields:
        member = local_member()
        subject = find_suite_or_benchmark(member, options["name"])
        entrants = split_commas(options["entrant"])
        if options["every"]:
            return {"name": subject.name, **self._schedule(member, subject, entrants, options)}
        steps = Refresher(member, subject, timezone.now(), entrants)
        backends.current_backend()
        try:
            return {"name": subject.name, **self._refresh(steps, options)}
        except Refusal as refusal:
            if refusal.code != Code.CONFIRMATION_REQUIRED and not options["dry_run"]:
                self._mail(
                    subject, [f"The refresh of {subject} needs you, and nothing was published.", refusal.message]
                )
            raise

    def _refresh(self, steps: Refresher, options: dict[str, Any]) -> JsonFields:
        suites.work_through(self.terminal, steps.advance)
        plan = steps.plan(options["budget"])
        if options["dry_run"]:
            return suites.show_dry_run(self.terminal, plan)
        if plan.parts:
            runs.show_estimate(self.terminal, plan)
        is_free = plan.max_cost == 0 and not plan.credits
        runs.confirm(self.terminal, plan, options["yes"] or bool(options["budget"]) or is_free)
        estimate = plan.summarize().as_json()
        started = steps.start(plan)
        runs.wait_for_runs(self.terminal, steps.member, started)
        outcome = steps.conclude(list(started))
        # The publication is shown below, with its address.
        link = outcome.publication and outcome.publication.get_absolute_url()
        shown = [each for each in outcome.sentences[1:] if not each.endswith(link)] if link else outcome.sentences
        self.terminal.announce("\n".join(shown), "" if outcome.is_complete else "yellow")
        self._mail(steps.subject, outcome.sentences)
        published = cli.show_publication(self.terminal, outcome.publication) if outcome.publication else {}
        return {**published, "complete": outcome.is_complete, "published": bool(published), "estimate": estimate}

    def _schedule(self, member: Member, subject: Subject, entrants: list[str], options: dict[str, Any]) -> JsonFields:
        every, budget = options["every"], options["budget"]
        if options["dry_run"]:
            raise Refusal(Code.USAGE, "--every does not go with --dry-run.", "Give one or the other.")
        if every == "never":
            schedules.stop_refreshing(member, subject)
            self.terminal.say(f"The workers will not refresh {subject}.")
            return {"every": None}
        if not budget:
            raise Refusal(Code.USAGE, "A refresh that nobody watches needs a budget.", "Add --budget USD.")
        schedule = schedules.set_schedule(member, subject, every, budget, entrants)
        self.terminal.say(
            f"Workers will refresh {subject} every {every}, from {schedule.next_at:%Y-%m-%d}, "
            f"for at most {format_dollars(budget)} each time. They run under `fullbench serve` or `fullbench worker`."
        )
        return {"every": every, "budget_microdollars": budget, "next_at": schedule.next_at.isoformat()}

    def _mail(self, subject: Subject, sentences: list[str]) -> None:
        """Mails the owner, and tries once to send it, since under cron there may be no worker to do so."""
        started = timezone.now()
        refresher.mail_owner(subject, sentences)
        foreground.try_once(Email.objects.filter(created_at__gte=started))
