"""The tools that draft, list, edit and approve specs."""

from typing import Annotated, Any, Literal

from pydantic import Field

from benchmarks.tasks import states
from benchmarks.tasks.models import Spec, Task
from benchmarks.tasks.specs import drafters, spec_actions
from benchmarks.tasks.specs.draft_requests import DraftRequest
from benchmarks.tasks.specs.statement_text import MAX_SPEC_CHARACTERS
from benchmarks.tools import costs, progress
from benchmarks.tools.costs import (
    ConfirmedEstimate,
    DraftAgain,
    DraftingBudget,
    DraftingEndpoint,
    DraftingModel,
    OptionalIdempotencyKey,
)
from benchmarks.tools.lookups import Sha, Shas, find_benchmark, find_tasks
from benchmarks.tools.progress import Progress
from fullbench.agent_api.registry import WRITE, tool
from fullbench.agent_api.tool_types import (
    Id,
    Listing,
    PageNumber,
    Untrusted,
    paginate,
    parse_optional_dollars,
    untrusted,
)
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.util.values import Value
from fullbench.workspaces.api_tokens import Caller
from fullbench.workspaces.models import Role


class Leak(Value):
    message: str
    quoted: Untrusted


class SpecFacts(Value):
    spec_id: int
    state: str = Field(description="clean (it awaits approval), approved, leaks or thin")
    origin: str
    text: Untrusted
    leaks: list[Leak]


class Change(Value):
    sha: str
    subject: Untrusted
    pull_request: int | None
    spec_state: str
    validity: str
    standing: str
    spec: SpecFacts | None


class Approved(Value):
    approved: int
    benchmark: Progress


@tool("Specs", Role.OWNER, WRITE, "specs.draft", "commits.draft", "draft-with-model.draft")
def infer_public_task_spec(
    caller: Caller,
    benchmark_id: Id,
    shas: Shas = None,
    confirmed_estimate: ConfirmedEstimate = "",
    idempotency_key: OptionalIdempotencyKey = None,
    budget_usd: DraftingBudget = None,
    model: DraftingModel = "",
    endpoint: DraftingEndpoint = "",
    again: DraftAgain = False,
) -> Progress:
    """Starts drafting a spec for each eligible commit that has none. If a model would draft them on the workspace's
    key, it needs the estimate from estimate_task_work and an idempotency key."""
    benchmark = find_benchmark(caller, benchmark_id)
    request = DraftRequest(find_tasks(benchmark, shas), again, drafters.parse_model_choice(model, endpoint))
    budget = parse_optional_dollars(budget_usd)
    cost = costs.drafting_cost(benchmark, request, budget)
    costs.require_confirmed(cost, confirmed_estimate, idempotency_key)
    may_spend = not cost.is_free
    spec_actions.draft_specs(caller.member, benchmark, request, may_spend, budget)
    return progress.describe(benchmark)


@tool("Specs")
def list_merged_pull_requests(
    caller: Caller,
    benchmark_id: Id,
    spec_state: Literal["none", "clean", "thin", "leaks", "approved"] | None = None,
    page: PageNumber = 1,
) -> Listing[Change]:
    """Lists the eligible changes, newest first, each with the state of its spec and the start of its text."""
    rows = states.eligible_commits(find_benchmark(caller, benchmark_id)).select_related("task__spec").reverse()
    if spec_state:
        rows = rows.filter(spec_state=spec_state)
    return paginate(rows, page, _describe_change)


@tool("Specs", Role.OWNER, WRITE, "spec.save")
def edit_task_spec(
    caller: Caller,
    benchmark_id: Id,
    sha: Sha,
    text: Annotated[str, Field(description="What a user would see, and not the edit. It will be public.")],
    based_on: Annotated[
        Id | None, Field(description="The spec_id that you read. Needed if another person wrote it.")
    ] = None,
) -> SpecFacts:
    """Replaces a spec, which withdraws its approval, and checks it for leaks."""
    task = Task.objects.get_by_commit(find_benchmark(caller, benchmark_id), sha)
    is_by_someone_else = task.spec and task.spec.created_by_id not in (None, caller.member.user_id)
    if based_on or is_by_someone_else:
        # `edit_spec` refuses unless the task that it is given has the current spec.
        task.spec = task.specs.filter(pk=based_on or 0).first()
    return describe_spec(spec_actions.edit_spec(caller.member, task, text))


@tool("Specs", Role.OWNER, WRITE, "specs.approve", "specs.approve_all", "spec.approve")
def approve_task_specs(
    caller: Caller,
    benchmark_id: Id,
    shas: Shas = None,
    spec_ids: Annotated[
        list[Id] | None, Field(min_length=1, max_length=500, description="Approves exactly these texts.")
    ] = None,
) -> Approved:
    """Approves those specs, all or none; or every clean one. An approved spec will be public, so read it first."""
    benchmark = find_benchmark(caller, benchmark_id)
    if shas and spec_ids:
        raise Refusal(Code.BAD_ARGUMENT, "Give shas or spec_ids, and not both.")
    tasks = spec_actions.tasks_with_specs(benchmark, spec_ids) if spec_ids else find_tasks(benchmark, shas)
    approved = spec_actions.approve_specs(caller.member, benchmark, tasks)
    return Approved(approved=approved, benchmark=progress.describe(benchmark))


def describe_spec(spec: Spec, max_characters: int = MAX_SPEC_CHARACTERS) -> SpecFacts:
    """Returns a spec for an agent tool's answer, with its text cut to `max_characters` and at most ten leaks."""
    leaks = [Leak(message=leak["message"], quoted=untrusted(leak["text"], 200)) for leak in spec.leaks[:10]]
    return SpecFacts(
        spec_id=spec.pk, state=spec.state, origin=spec.origin, text=untrusted(spec.text, max_characters), leaks=leaks
    )


def _describe_change(commit: Any) -> Change:
    task = getattr(commit, "task", None)
    return Change(
        sha=commit.sha,
        subject=untrusted(commit.subject, 200),
        pull_request=task and task.pull_request,
        spec_state=commit.spec_state,
        validity=commit.verdict,
        standing=commit.standing,
        spec=describe_spec(task.spec, 600) if task and task.spec else None,
    )
