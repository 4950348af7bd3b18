"""Registers the job that builds a suite."""

from django.apps import AppConfig


class SuitesConfig(AppConfig):
    name = "benchmarks.suites"

    def ready(self) -> None:
        from benchmarks.suites import building
        from benchmarks.suites.models import Build
        from fullbench import hooks
        from fullbench.jobs.kinds import JobKind, Lane, register

        register(JobKind(Build, Lane.QUICK, building.run_build))
        hooks.workspace_data.append(lambda workspace: {"suites": workspace.suites.values("name", "created_at")})
        # A suite that has a page stays with it.
        hooks.on_workspace_deletion.append(lambda owner: owner.workspace.suites.filter(page=None).delete())
