"""The tools that create, mine, list, rename and delete benchmarks, and that stop their work."""

from datetime import date
from typing import Annotated, Any, Literal

from django.db import transaction
from pydantic import Field

from benchmarks.creation import create, private_benchmarks, public_settings
from benchmarks.lifecycle import delete, stop
from benchmarks.models import Benchmark
from benchmarks.tasks import states
from benchmarks.tools import progress
from benchmarks.tools.lookups import find_benchmark
from benchmarks.tools.progress import Progress
from benchmarks.tools.settings import Yaml
from fullbench.agent_api.registry import MANAGE, WRITE, tool
from fullbench.agent_api.tool_types import Done, Id, Listing, Name, PageNumber, Untrusted, paginate, untrusted
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.util.values import Value
from fullbench.workspaces.api_tokens import Caller
from fullbench.workspaces.models import Role
from mining import dates, sources
from sandboxes.recipes import RECIPES

Day = Annotated[Name, Field(description="Such as 2026-03-01.")]
KindOfWork = Literal["mining", "drafting", "preparing", "validating", "auditing", "freezing", "piloting", "running"]


class BenchmarkSummary(Value):
    benchmark_id: int
    name: str
    repository: str
    is_private: bool
    fork_of: str | None


class CommitFacts(Value):
    sha: str
    subject: Untrusted
    public_date: str
    eligible: bool
    reason: str | None = Field(description="Why it is not eligible.")
    standing: str | None = Field(description=f"If it is eligible: {', '.join(states.STANDINGS)}.")
    test_files: Untrusted
    code_files: Untrusted


@tool("Mine", Role.OWNER, WRITE, "new-benchmark.create")
def create_public_benchmark(
    caller: Caller,
    repository: Annotated[Name, Field(description="Such as https://github.com/pallets/click.")],
    since: Day = "",
    until: Day = "",
    recipe: Annotated[
        Name, Field(description=f"One of {', '.join(RECIPES)}. Default: the one that suits its files.")
    ] = "",
    name: Name = "",
    settings: Yaml = "",
) -> Progress:
    """Makes a benchmark of a public repository and starts mining it, for free. The default window is a year."""
    start, end = parse_window(since, until)
    url = sources.resolve_repository(repository)
    parsed = public_settings.read_settings(settings)
    chosen_recipe = public_settings.choose_recipe(url, parsed, recipe)
    benchmark = create.create_and_mine(caller.member, name, url, chosen_recipe, start, end, parsed.parsed_settings)
    return progress.describe(benchmark)


@tool("Mine")
def list_public_benchmarks(caller: Caller, page: PageNumber = 1) -> Listing[BenchmarkSummary]:
    """Lists the workspace's benchmarks, newest first, with any private ones."""
    return paginate(Benchmark.objects.of(caller.member).reverse(), page, _describe_benchmark)


@tool("Mine")
def get_public_benchmark(caller: Caller, benchmark_id: Id) -> Progress:
    """Returns the state of each step, and the tool to call next. Poll this while work goes on."""
    return progress.describe(find_benchmark(caller, benchmark_id))


@tool("Mine", Role.OWNER, WRITE, "benchmark.mine")
def mine_public_benchmark(
    caller: Caller,
    benchmark_id: Id,
    since: Day = "",
    until: Annotated[Name, Field(description='Such as 2026-03-01, or "open" to mine new commits each week.')] = "",
) -> Progress:
    """Mines again, after moving either end of the window if one is given."""
    benchmark = find_benchmark(caller, benchmark_id)
    source = benchmark.source
    start = dates.parse_date(since) if since else source.since
    end = source.until
    if until:
        end = None if until.lower() == "open" else dates.parse_date(until)
    with transaction.atomic():
        sources.move_window(caller.member, source, start, end)
        private_benchmarks.queue_mining(caller.member, benchmark)
    return progress.describe(benchmark)


@tool("Mine")
def list_public_commits(
    caller: Caller, benchmark_id: Id, only_eligible: bool = False, page: PageNumber = 1
) -> Listing[CommitFacts]:
    """Lists the commits in the window, newest first, each with why it can or cannot become a task."""
    commits = find_benchmark(caller, benchmark_id).source.window_commits()
    if only_eligible:
        commits = commits.eligible()
    rows = commits.annotate(standing=states.state_annotations("task__")["standing"])
    return paginate(rows.reverse(), page, _describe_commit)


@tool("Mine", Role.PRIMARY_OWNER, MANAGE, "benchmark.erase", is_destructive=True)
def delete_private_benchmark(
    caller: Caller, benchmark_id: Id, name: Annotated[Name, Field(description="Its name, to confirm.")]
) -> Done:
    """Erases a private benchmark with its tasks, runs, transcripts and patches, for good."""
    benchmark = find_benchmark(caller, benchmark_id)
    if not benchmark.is_private:
        step = "Call delete_public_benchmark if it has no runs."
        raise Refusal(Code.PUBLIC_BENCHMARK, f"{benchmark} is public.", step)
    return _delete_if_confirmed(caller, benchmark, name)


@tool("Mine", Role.PRIMARY_OWNER, MANAGE, "benchmark.erase", is_destructive=True)
def delete_public_benchmark(
    caller: Caller, benchmark_id: Id, name: Annotated[Name, Field(description="Its name, to confirm.")]
) -> Done:
    """Erases a public benchmark that has no runs, for good."""
    benchmark = find_benchmark(caller, benchmark_id)
    if benchmark.is_private:
        raise Refusal(Code.PRIVATE_BENCHMARK, f"{benchmark} is private.", "Call delete_private_benchmark.")
    return _delete_if_confirmed(caller, benchmark, name)


@tool("Mine", Role.OWNER, WRITE, "benchmark.rename")
def rename_benchmark(caller: Caller, benchmark_id: Id, name: Name) -> Done:
    """Changes the name that its workspace sees. Its public page keeps its address."""
    benchmark = find_benchmark(caller, benchmark_id)
    create.rename_benchmark(caller.member, benchmark, name)
    return Done(message=f"It is now named {benchmark}.")


@tool("Mine", Role.OWNER, WRITE, "stop-work.stop", is_destructive=True)
def stop_work(caller: Caller, benchmark_id: Id, kind: KindOfWork) -> Done:
    """Stops one kind of long work, and releases its credits. From validating on, that takes the primary owner."""
    stopped = stop.stop_work(caller.member, find_benchmark(caller, benchmark_id), [kind])
    return Done(message=stop.describe_stopped(stopped))


def _delete_if_confirmed(caller: Caller, benchmark: Benchmark, name: str) -> Done:
    if name.lower() != benchmark.name:
        raise Refusal(Code.NOT_CONFIRMED, f"That is not the name of benchmark {benchmark.pk}.", "Check which you mean.")
    delete.delete_benchmark(caller.member, benchmark)
    return Done(message=f"{benchmark} is deleted.")


def parse_window(since: str, until: str) -> tuple[date, date | None]:
    """Parses the first and the last day of a new benchmark's window.

    An empty `until` gives None, for a window with no end. An empty `since` gives the day a year before the window's
    end, or a year before today if that is earlier or there is no end.
    """
    end = dates.parse_date(until) if until else None
    start = dates.parse_date(since) if since else dates.default_window_start(end)
    return start, end


def _describe_benchmark(benchmark: Benchmark) -> BenchmarkSummary:
    return BenchmarkSummary(
        benchmark_id=benchmark.pk,
        name=benchmark.name,
        repository=benchmark.source.repository,
        is_private=benchmark.is_private,
        fork_of=benchmark.fork_of or None,
    )


def _describe_commit(commit: Any) -> CommitFacts:
    return CommitFacts(
        sha=commit.sha,
        subject=untrusted(commit.subject, 200),
        public_date=str(commit.public_date),
        eligible=not commit.reason,
        reason=commit.reason or None,
        standing=None if commit.reason else commit.standing,
        test_files=untrusted("\n".join(commit.test_files), 500),
        code_files=untrusted("\n".join(commit.code_files), 500),
    )
