from django.apps import AppConfig


class TasksConfig(AppConfig):
    name = "benchmarks.tasks"

    def ready(self) -> None:
        from benchmarks.tasks import models
        from benchmarks.tasks.preparation import preparation_actions
        from benchmarks.tasks.specs import spec_actions
        from benchmarks.tasks.validation import validation_actions
        from fullbench.jobs.kinds import JobKind, register
        from mining.placement import job_filter

        reads = job_filter("task__benchmark__source", reads_repository=True, runs_sandboxes=False)
        builds = job_filter("task__benchmark__source", reads_repository=True)
        register(JobKind(models.Draft, "quick", spec_actions.run_draft, fits=reads))
        register(JobKind(models.Preparation, "sandbox", preparation_actions.run_preparation, fits=builds))
        register(
            JobKind(
                models.Validation, "sandbox", validation_actions.run_validation, validation_actions.give_up, fits=builds
            )
        )
