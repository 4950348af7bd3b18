"""The page that gives each valid task's grade, with its reasons and flags."""

from django.http import HttpResponse

from benchmarks.pages.base import BenchmarkPage
from benchmarks.reports.audit_report import build_audit_report
from benchmarks.tasks import audits
from fullbench.util.text import format_count
from fullbench.web.pages import Context, action
from fullbench.workspaces.models import Role


class AuditPage(BenchmarkPage):
    template = "benchmarks/audit.html"
    step = "Validate"

    def context(self) -> Context:
        report = build_audit_report(self.member, self.benchmark)
        return {
            "summary": report.summary,
            "sheet": self.paginate(report.tasks),
            "unaudited": audits.unaudited_tasks(self.benchmark).count(),
            "under_way": audits.audit_jobs(self.benchmark).unfinished().count(),
        }

    def live_state(self) -> object:
        return audits.audit_jobs(self.benchmark).unfinished().count()

    @action(Role.OWNER)
    def start(self, data: Context) -> HttpResponse:
        jobs = audits.audit_tasks(self.member, self.benchmark)
        return self.done(f"Auditing {format_count(jobs.count(), 'task')}.")
