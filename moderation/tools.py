"""The agent tools that list a benchmark's takedowns and appeal one."""

from typing import Annotated

from pydantic import Field

from benchmarks.tools.lookups import find_benchmark
from benchmarks.tools.suites import find_suite
from fullbench.agent_api.registry import PUBLISH, tool
from fullbench.agent_api.tool_types import Done, Id, Listing, PageNumber, Untrusted, paginate, untrusted
from fullbench.util.values import Value
from fullbench.workspaces.api_tokens import Caller
from fullbench.workspaces.models import Role
from moderation import appeals
from moderation.models import Takedown


class AppealFacts(Value):
    state: str
    answer: Untrusted


class TakedownFacts(Value):
    takedown_id: int
    subject: str
    category: str
    reasons: Untrusted
    appeals: list[AppealFacts]


@tool("Publish")
def list_takedowns(caller: Caller, benchmark_id: Id, page: PageNumber = 1) -> Listing[TakedownFacts]:
    """Lists the takedowns of the benchmark's page or its contribution, with staff's reasons and any appeals."""
    return paginate(appeals.active_takedowns(find_benchmark(caller, benchmark_id)), page, _describe_takedown)


@tool("Publish", Role.PRIMARY_OWNER, PUBLISH, "appeal.appeal")
def appeal_takedown(
    caller: Caller,
    benchmark_id: Id,
    takedown_id: Id,
    text: Annotated[str, Field(description="20 to 4,000 characters.")],
) -> Done:
    """Asks staff to restore what they took down. One appeal can be open at a time."""
    appeals.file_appeal(caller.member, find_benchmark(caller, benchmark_id), takedown_id, text)
    return Done(message="The appeal is with staff.")


@tool("Suites")
def list_suite_takedowns(caller: Caller, suite_id: Id, page: PageNumber = 1) -> Listing[TakedownFacts]:
    """Lists the takedowns of a suite's page, with staff's reasons and any appeals."""
    return paginate(appeals.active_takedowns(find_suite(caller, suite_id)), page, _describe_takedown)


@tool("Suites", Role.PRIMARY_OWNER, PUBLISH, "suite-appeal.appeal")
def appeal_suite_takedown(
    caller: Caller, suite_id: Id, takedown_id: Id, text: Annotated[str, Field(description="20 to 4,000 characters.")]
) -> Done:
    """Asks staff to restore a suite's page. One appeal can be open at a time."""
    appeals.file_appeal(caller.member, find_suite(caller, suite_id), takedown_id, text)
    return Done(message="The appeal is with staff.")


def _describe_takedown(takedown: Takedown) -> TakedownFacts:
    return TakedownFacts(
        takedown_id=takedown.pk,
        subject=takedown.subject,
        category=takedown.category,
        reasons=untrusted(takedown.reasons),
        appeals=[AppealFacts(state=appeal.state, answer=untrusted(appeal.answer)) for appeal in takedown.appeals.all()],
    )
