"""Registers the jobs that draft, prepare, validate and audit tasks."""

from django.apps import AppConfig


class TasksConfig(AppConfig):
    name = "benchmarks.tasks"

    def ready(self) -> None:
        from benchmarks.credentials import keys_available_here
        from benchmarks.tasks.audits import run_audit
        from benchmarks.tasks.models import Audit, Draft, Preparation, Validation
        from benchmarks.tasks.preparation.preparation_actions import run_preparation
        from benchmarks.tasks.specs.draft_job import run_draft
        from benchmarks.tasks.validation.validation_actions import refund_validation, run_validation
        from fullbench.jobs.kinds import JobKind, Lane, register
        from mining.placement import job_filter

        can_read = job_filter("task__benchmark__source", reads_repository=True, runs_sandboxes=False)
        can_build = job_filter("task__benchmark__source", reads_repository=True)
        register(JobKind(Draft, Lane.QUICK, run_draft, able=keys_available_here, fits=can_read))
        register(JobKind(Preparation, Lane.SANDBOX, run_preparation, fits=can_build))
        register(JobKind(Validation, Lane.SANDBOX, run_validation, refund_validation, fits=can_build))
        can_audit = job_filter("validation__task__benchmark__source", reads_repository=True)
        register(JobKind(Audit, Lane.SANDBOX, run_audit, fits=can_audit))
