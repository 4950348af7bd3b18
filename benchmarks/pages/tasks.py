"""The pages on which tasks are prepared and validated: the list of tasks, and one task's checks."""

from functools import cached_property

from django.http import HttpResponse

from benchmarks.pages.base import TaskPage
from benchmarks.pages.commits import ReasonForm
from benchmarks.pages.list_base import CommitListPage, SelectionForm
from benchmarks.tasks import exclusions, recipe_images, states
from benchmarks.tasks.models import Preparation, Task, Validity
from benchmarks.tasks.preparation import preparation_actions
from benchmarks.tasks.states import Activity
from benchmarks.tasks.validation import validation_actions
from fullbench.credits import ledger
from fullbench.errors import Refusal
from fullbench.util.text import format_count
from fullbench.web.pages import Context, action
from fullbench.workspaces.models import Role


class TaskListPage(CommitListPage):
    template = "benchmarks/tasks.html"
    step = "Validate"

    @property
    def unvalidated_count(self) -> int:
        """The number of tasks that the "Validate all" button would validate.

        These are the tasks that have not been validated, or whose validation ended in an error, and are not under way.
        """
        groups = self.task_counts.count_by("validation_group", lambda group: group.checking != Activity.VALIDATING)
        return groups[Validity.PENDING] + groups[Validity.ERROR]

    @property
    def credits_to_validate_all(self) -> int:
        return self.benchmark.prices.validation * self.unvalidated_count

    @cached_property
    def missing_image(self) -> Refusal | None:
        return recipe_images.missing_image_refusal(self.benchmark.source.effective_recipe)

    def context(self) -> Context:
        filters = self.filters_for("validation_group", states.VALIDATION_GROUPS)
        return {
            **self.list_context(states.eligible_commits(self.benchmark), filters),
            "preparing": self.task_counts.count_by("checking")[Activity.PREPARING],
            "price": self.benchmark.prices.validation,
            "balance": ledger.balance(self.member.workspace),
        }

    def live_state(self) -> object:
        return [dict(self.task_counts.count_by("checking")), ledger.balance(self.member.workspace)]

    def obstacle(self, name: str) -> str:
        if self.missing_image:
            return self.missing_image.message
        if name == "validate_all" and self.credits_to_validate_all > ledger.balance(self.member.workspace):
            return "The workspace has too few credits."
        return ""

    @action(Role.OWNER)
    def prepare_all(self, data: Context) -> HttpResponse:
        jobs = preparation_actions.prepare_tasks(self.member, self.benchmark)
        return self.done(f"Preparing {format_count(jobs.count(), 'task')}.")

    @action(Role.OWNER, SelectionForm)
    def prepare(self, data: Context) -> HttpResponse:
        jobs = preparation_actions.prepare_tasks(self.member, self.benchmark, self.selected_tasks(data))
        return self.done(f"Preparing {format_count(jobs.count(), 'task')}.")

    @action(Role.PRIMARY_OWNER)
    def validate_all(self, data: Context) -> HttpResponse:
        unvalidated = states.eligible_commits(self.benchmark).filter(
            validation_group__in=[Validity.PENDING, Validity.ERROR]
        )
        tasks = Task.objects.for_commits(self.benchmark, unvalidated.values_list("sha", flat=True))
        validation_actions.validate_tasks(self.member, self.benchmark, tasks, is_all=True)
        return self.done()

    @action(Role.PRIMARY_OWNER, SelectionForm)
    def validate(self, data: Context) -> HttpResponse:
        jobs = validation_actions.validate_tasks(self.member, self.benchmark, self.selected_tasks(data))
        return self.done(f"Validating {format_count(jobs.count(), 'task')}.")


class TaskChecksPage(TaskPage):
    """The page that shows one task's validation checks and tests, and validates or excludes it."""

    template = "benchmarks/task.html"
    step = "Validate"

    def context(self) -> Context:
        validation = self.task.validation
        preparation = Preparation.objects.filter(task=self.task).first()
        blueprint = self.task.blueprint() if self.task.validity == Validity.VALID else None
        prepared_harness = preparation.harness() if preparation and preparation.harness_digest else None
        return {
            "task": self.task,
            "validation": validation,
            "preparation": preparation,
            "blueprint": blueprint,
            "assessment": self.task.assessment(),
            "strength": evidence.strength if (evidence := self.task.evidence()) else None,
            "harness": blueprint.harness if blueprint else prepared_harness,
            "price": self.benchmark.prices.validation,
        }

    def live_state(self) -> object:
        commits = states.eligible_commits(self.benchmark).filter(task=self.task)
        return list(commits.values_list("verdict", "checking", "task__validation__current_check"))

    def obstacle(self, name: str) -> str:
        if name != "validate" or not self.task.validation:
            return ""
        reasons = {Validity.VALID: "It is valid already.", Validity.PENDING: "It is being validated."}
        return reasons.get(self.task.validity, "")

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
