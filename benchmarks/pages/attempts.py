"""The page of one attempt, and the downloads of its patch, transcript and log."""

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

_TURNS_PER_PAGE = 200


class BaseAttemptPage(BenchmarkPage):
    """The base class of the web page and the downloads of one attempt.

    `?try=N` in the URL chooses one of the attempt's tries, and the default is the graded try.
    """

    step = "Run"
    attempt: Attempt

    def find(self, **address: Any) -> None:
        super().find(**address)
        self.attempt = attempt_records.get_attempt(self.member, self.benchmark, address["number"])

    @property
    def requested_try(self) -> int | None:
        text = self.request.GET.get("try", "")
        return int(text) if re.fullmatch("[0-9]{1,4}", text) else None

    def read_part(self, part: attempt_records.Part) -> bytes:
        return attempt_records.read_part(self.member, self.attempt, part, self.requested_try)


class AttemptViewerPage(BaseAttemptPage):
    """The page that shows an attempt's verdict, tries, patch and transcript."""

    template = "benchmarks/attempt.html"

    def context(self) -> Context:
        attempt = self.attempt
        verdict = attempt.verdict or {}
        tries = attempt_records.list_tries(attempt)
        if self.requested_try:
            # This refuses a try that the attempt has not had.
            attempt_records.get_try(attempt, self.requested_try)
        # With several tries, the page has to say whose patch and transcript it shows.
        names_its_try = len(tries) > 1 or self.requested_try
        return {
            "attempt": attempt,
            "outcome_label": MARKS[attempt.outcome or attempt.state].label,
            "reason": REASON_DESCRIPTIONS[verdict["reason"]] if verdict else attempt.error,
            "verdict": verdict,
            "canary_note": explain_canary(verdict.get("log", "")),
            "tries": tries,
            "shown_try": attempt_records.shown_try_number(attempt, self.requested_try) if names_its_try else None,
            "graded_try": attempt_records.graded_try_number(attempt),
            "try_query": f"?try={self.requested_try}" if self.requested_try else "",
            **self._parts_context(),
        }

    def _parts_context(self) -> Context:
        """Returns the template context for the stored parts of a try, such as its patch and its transcript.

        Each part is under its name, such as `patch`. The reason why a part is empty or missing is under `no_` and its
        name, such as `no_patch`.
        """
        context: Context = {}
        for part in get_args(attempt_records.Part):
            try:
                context[part] = self.read_part(part)
                context[f"no_{part}"] = attempt_records.explain_empty_part(self.attempt, part)
            except Refusal as refusal:
                context[f"no_{part}"] = refusal.message
        if "transcript" in context:
            turns = attempt_records.parse_turns(self.attempt, context["transcript"])
            context["sheet"] = self.paginate(turns, _TURNS_PER_PAGE)
        return context

    def live_state(self) -> object:
        return [self.attempt.state, self.attempt.epoch]


class AttemptDownload(BaseAttemptPage):
    """The download of an attempt's patch, transcript or log, as plain text."""

    def find(self, **address: Any) -> None:
        super().find(**address)
        self.part = address["part"]
        if self.part not in get_args(attempt_records.Part):
            raise Http404

    def get(self, request: HttpRequest) -> HttpResponse:
        try_suffix = f"-try-{self.requested_try}" if self.requested_try else ""
        extension = "jsonl" if self.part == "transcript" else self.part
        name = f"attempt-{self.attempt.pk}{try_suffix}.{extension}"
        headers = {"Content-Disposition": f'attachment; filename="{name}"'}
        return HttpResponse(self.read_part(self.part), "text/plain; charset=utf-8", headers=headers)
