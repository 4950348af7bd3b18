from functools import cached_property

from django.http import HttpResponse

from benchmarks.pages.base import CommitListPage, SelectionForm, TaskPage
from benchmarks.pages.commits import ReasonForm
from benchmarks.tasks import exclusions, recipe_images, states
from benchmarks.tasks.models import Preparation, Task
from benchmarks.tasks.preparation import preparation_actions
from benchmarks.tasks.validation import validation_actions
from fullbench.credits import ledger
from fullbench.errors import Refusal
from fullbench.util.text import format_count
from fullbench.web.pages import Context, action
from fullbench.workspaces.models import Role


class TaskListPage(CommitListPage):
    template, step = "benchmarks/tasks.html", "Validate"

    @property
    def unjudged(self) -> int:
        verdicts = self.census.count_by("validation_group", lambda group: group.checking != "validating")
        return verdicts["pending"] + verdicts["error"]

    @cached_property
    def lack(self) -> Refusal | None:
        return recipe_images.missing_image_refusal(self.benchmark.source.effective_recipe)

    def context(self) -> Context:
        filters = self.by_column("validation_group", states.VALIDATION_GROUPS)
        listed = self.listed(states.eligible_commits(self.benchmark), filters)
        listed["preparing"] = self.census.count_by("checking")["preparing"]
        price, balance = self.benchmark.prices.validation, ledger.balance(self.member.workspace)
        return {"price": price, "credits": price * self.unjudged, "balance": balance, **listed}

    def live_state(self) -> object:
        return [dict(self.census.count_by("checking")), ledger.balance(self.member.workspace)]

    def obstacle(self, name: str) -> str:
        if name in ("validate", "validate_all", "prepare", "prepare_all") and (lack := self.lack):
            return lack.message
        is_short = self.benchmark.prices.validation * self.unjudged > ledger.balance(self.member.workspace)
        return "The workspace has too few credits." if name == "validate_all" and is_short else ""

    @action(Role.OWNER)
    def prepare_all(self, data: Context) -> HttpResponse:
        return self.done(
            f"Preparing {format_count(preparation_actions.prepare_tasks(self.member, self.benchmark).count(), 'task')}."
        )

    @action(Role.OWNER, SelectionForm)
    def prepare(self, data: Context) -> HttpResponse:
        jobs = preparation_actions.prepare_tasks(self.member, self.benchmark, self.chosen(data))
        return self.done(f"Preparing {format_count(jobs.count(), 'task')}.")

    @action(Role.PRIMARY_OWNER)
    def validate_all(self, data: Context) -> HttpResponse:
        counted = states.eligible_commits(self.benchmark).filter(validation_group__in=["pending", "error"])
        tasks = Task.objects.for_commits(self.benchmark, counted.values_list("sha", flat=True))
        validation_actions.validate_tasks(self.member, self.benchmark, tasks)
        return self.done()

    @action(Role.PRIMARY_OWNER, SelectionForm)
    def validate(self, data: Context) -> HttpResponse:
        jobs = validation_actions.validate_tasks(self.member, self.benchmark, self.chosen(data))
        return self.done(f"Validating {format_count(jobs.count(), 'task')}.")


class TaskChecksPage(TaskPage):
    template, step = "benchmarks/task.html", "Validate"

    def context(self) -> Context:
        validation, preparation = self.task.validation, Preparation.objects.filter(task=self.task).first()
        blueprint = validation.blueprint() if validation and self.task.validity == "valid" else None
        prepared = preparation.harness() if preparation and preparation.harness_digest else None
        return {
            "task": self.task,
            "validation": validation,
            "preparation": preparation,
            "blueprint": blueprint,
            "harness": blueprint.harness if blueprint else prepared,
            "price": self.benchmark.prices.validation,
        }

    def live_state(self) -> object:
        commits = states.eligible_commits(self.benchmark).filter(task=self.task)
        return list(commits.values_list("verdict", "checking", "task__validation__current_check"))

    def obstacle(self, name: str) -> str:
        if name != "validate" or not self.task.validation:
            return ""
        return {"valid": "It is valid already.", "pending": "It is being validated."}.get(self.task.validity, "")

    @action(Role.PRIMARY_OWNER)
    def validate(self, data: Context) -> HttpResponse:
        validation_actions.validate_tasks(self.member, self.benchmark, [self.task])
        return self.done()

    @action(Role.PRIMARY_OWNER, ReasonForm)
    def exclude(self, data: Context) -> HttpResponse:
        exclusions.exclude_commit(self.member, self.task, data["reason"])
        return self.done("It is left out of later versions.")

    @action(Role.PRIMARY_OWNER)
    def include(self, data: Context) -> HttpResponse:
        exclusions.include_commit(self.member, self.task)
        return self.done("It is put back.")
