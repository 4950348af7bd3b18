import re
from typing import Any, get_args

from django.http import Http404, HttpRequest, HttpResponse

from benchmarks.pages.base import BenchmarkPage
from benchmarks.pages.grid import MARKS
from benchmarks.runs.models import Attempt
from benchmarks.runs.results import attempt_records
from benchmarks.tasks.grading.grader import REASON_DESCRIPTIONS, explain_canary
from fullbench.errors import Refusal
from fullbench.web.pages import Context


class BaseAttemptPage(BenchmarkPage):
    step = "Run"
    attempt: Attempt

    def find(self, **address: Any) -> None:
        super().find(**address)
        self.attempt = attempt_records.get_attempt(self.member, self.benchmark, address["number"])

    @property
    def asked(self) -> int | None:
        """The try that the address asks for. With none, it is the one that was graded."""
        return int(found[0]) if (found := re.fullmatch("[0-9]{1,4}", self.request.GET.get("try", ""))) else None

    def read(self, part: attempt_records.Part) -> bytes:
        return attempt_records.read_part(self.member, self.attempt, part, self.asked)


class AttemptViewerPage(BaseAttemptPage):
    template = "benchmarks/attempt.html"

    def context(self) -> Context:
        attempt, verdict = self.attempt, self.attempt.verdict or {}
        tries = attempt_records.list_tries(attempt)
        if self.asked:
            # One that it has not had is refused.
            attempt_records.get_try(attempt, self.asked)
        # With several, the page has to say whose patch and transcript it shows.
        shown = attempt_records.shown_try_number(attempt, self.asked) if len(tries) > 1 or self.asked else None
        context: Context = {
            "attempt": attempt,
            "ending": MARKS[attempt.outcome or attempt.state][1],
            "why": REASON_DESCRIPTIONS[verdict["reason"]] if verdict else attempt.error,
            "verdict": verdict,
            "about_log": explain_canary(verdict.get("log", "")),
            "tries": tries,
            "shown": shown,
            "graded": attempt_records.graded_try_number(attempt),
            "query": f"?try={self.asked}" if self.asked else "",
        }
        for part in get_args(attempt_records.Part):
            try:
                context[part], context[f"no_{part}"] = (
                    self.read(part),
                    attempt_records.explain_empty_part(attempt, part),
                )
            except Refusal as refusal:
                context[f"no_{part}"] = refusal.message
        if "transcript" in context:
            context["sheet"] = self.paginate(attempt_records.parse_turns(attempt, context["transcript"]), 200)
        return context

    def live_state(self) -> object:
        return [self.attempt.state, self.attempt.epoch]


class AttemptDownload(BaseAttemptPage):
    def find(self, **address: Any) -> None:
        super().find(**address)
        self.part = address["part"]
        if self.part not in get_args(attempt_records.Part):
            raise Http404

    def get(self, request: HttpRequest) -> HttpResponse:
        which = f"-try-{self.asked}" if self.asked else ""
        name = f"attempt-{self.attempt.pk}{which}.{'jsonl' if self.part == 'transcript' else self.part}"
        headers = {"Content-Disposition": f'attachment; filename="{name}"'}
        return HttpResponse(self.read(self.part), "text/plain; charset=utf-8", headers=headers)
