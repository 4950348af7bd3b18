"""Saving an evaluation, and starting its run."""

from django.db import transaction
from django.db.models import Max

from benchmarks.creation import private_benchmarks
from benchmarks.evaluations import planner, run_history
from benchmarks.evaluations.config import evaluation_file
from benchmarks.evaluations.config.matrix import Matrix
from benchmarks.evaluations.models import Evaluation
from benchmarks.evaluations.run_history import Plan
from benchmarks.models import Benchmark
from benchmarks.runs.launch import launcher
from benchmarks.runs.models import Attempt, Entrant, Run, VersionTask
from benchmarks.runs.setups import credentials
from benchmarks.runs.versions import freezer
from fullbench.error_codes import Code
from fullbench.errors import NextStep, Refusal
from fullbench.jobs.models import JobState
from fullbench.util.yaml_files import Document
from fullbench.workspaces.models import Member, Role
from mining.dates import today
from sandboxes.clients import CLIENTS, installer
from sandboxes.diagnostics import egress

MOST_EVALUATIONS = 200


def save_evaluation(member: Member, benchmark: Benchmark, name: str, text: str) -> Evaluation:
    """In the place of any of that name. Refuses one that is not sound."""
    member.require(Role.OWNER, benchmark.workspace_id)
    private_benchmarks.require_evaluations(benchmark)
    document = Document(text, f"{(name := evaluation_file.clean_name(name))}.yaml")
    file = evaluation_file.parse_evaluation(document)
    tasks = planner.tasks_named_in(file, document, benchmark)
    Matrix(document, file, member.workspace, benchmark.source, tasks).setups()
    return _keep(benchmark, name, text)


def get_evaluation(benchmark: Benchmark, name: str) -> Evaluation:
    if found := benchmark.evaluations.filter(name=evaluation_file.clean_name(name)).first():
        return found
    raise Refusal(Code.NOT_FOUND, f"{benchmark} has no evaluation named {name[:60]!r}.")


def get_run(benchmark: Benchmark, number: int | None, name: str = "") -> Run:
    """With no number, the newest: of that evaluation, if one is named."""
    runs = run_history.evaluation_runs(benchmark).filter(**({"version__evaluation": name} if name else {}))
    if run := (runs.filter(number=number) if number else runs).last():
        return run
    what = f"run {number}" if number else "run"
    raise Refusal(
        Code.NOT_FOUND,
        f"{benchmark} has no {what} of {name or 'an evaluation'}.",
        NextStep("Start one.", "fullbench evaluate"),
    )


def require_keys(plan: Plan) -> None:
    for provider in plan.providers:
        credentials.key_for(
            plan.benchmark.workspace, provider, credentials.is_stored(plan.benchmark.workspace, provider)
        )


def start_evaluation(
    member: Member, plan: Plan, confirmed: str = "", idempotency_key: str = "", accepted: str = ""
) -> Run:
    """Writes each cell down, with its verdict if it has one. An unfinished run of the same cells goes on instead."""
    benchmark = plan.benchmark
    member.require(Role.PRIMARY_OWNER, benchmark.workspace_id)
    card = plan.card(accepted)
    require_keys(plan)
    if plan.to_run:
        egress.require_closed()
    for client, version in {(s.facts.client, s.facts.client_version) for each in plan.active for s in each.steps}:
        installer.require_version(CLIENTS[client], version)
    with transaction.atomic():
        benchmark.lock()
        member.workspace.lock()
        if idempotency_key and (
            run := run_history.evaluation_runs(benchmark).filter(idempotency_key=idempotency_key).first()
        ):
            return run
        if confirmed and confirmed != plan.summary().confirmed_estimate:
            raise Refusal(
                Code.ESTIMATE_CHANGED, "The estimate has changed since you saw it.", "Read it, and confirm again."
            )
        # Verdicts may have come, or another start, while a person read the plan.
        plan = plan.afresh()
        _keep(benchmark, plan.name, plan.text)
        if run := plan.unfinished:
            launcher.resume(run, plan.setups, plan.caps.budget_microdollars)
        else:
            run = _create(member, plan, idempotency_key)
        run.card = card
        run.save(update_fields=["card"])
        launcher.launch(run)
    return run


def _keep(benchmark: Benchmark, name: str, text: str) -> Evaluation:
    if benchmark.evaluations.exclude(name=name).count() >= MOST_EVALUATIONS:
        raise Refusal(
            Code.TOO_MANY_EVALUATIONS, f"A benchmark can have {MOST_EVALUATIONS} evaluations.", "Use a name again."
        )
    text = text.removeprefix("\ufeff").replace("\r\n", "\n")
    return benchmark.evaluations.update_or_create(name=name, defaults={"text": text})[0]


def _create(member: Member, plan: Plan, idempotency_key: str) -> Run:
    benchmark, source = plan.benchmark, plan.benchmark.source
    number = (run_history.evaluation_runs(benchmark).aggregate(last=Max("number"))["last"] or 0) + 1
    version = benchmark.versions.create(
        evaluation=plan.name,
        agent_seconds=plan.file.minutes * 60,
        since=source.since,
        until=source.until or today(),
        commits=len(plan.tasks),
        ineligible={},
        exclusions=[],
        late_exclusions=0,
        late_edits=0,
    )
    entries = VersionTask.objects.bulk_create(
        freezer.build_version_task(version, task, freezer.store_revision(task)) for task in plan.tasks
    )
    run = version.runs.create(
        number=number,
        repetitions=plan.file.attempts,
        budget_microdollars=plan.caps.budget_microdollars,
        idempotency_key=idempotency_key,
        started_by=member.user,
    )
    tasks = {entry.task_id: entry for entry in entries}
    entrants = {each.facts.name: Entrant.objects.create(run=run, **each.as_model_fields()) for each in plan.setups}
    earlier = Attempt.objects.only("outcome", "verdict").in_bulk(plan.verdicts.values())
    attempts = []
    for turn, cell in enumerate(plan.cells, launcher.first_turn(member.workspace)):
        attempt = Attempt(
            entrant=entrants[cell.contender.facts.name],
            task=tasks[cell.task.pk],
            arm="a",
            repetition=cell.repetition,
            turn=turn,
            cell=cell.identity,
        )
        if first := earlier.get(plan.verdicts.get(cell.identity, 0)):
            attempt.reused, attempt.outcome, attempt.verdict, attempt.state = (
                first,
                first.outcome,
                first.verdict,
                JobState.DONE,
            )
        attempts.append(attempt)
    Attempt.objects.bulk_create(attempts, batch_size=500)
    return run
