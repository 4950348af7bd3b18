"""Writes a whole benchmark straight into the database, with tasks in every state. All its outside text holds markup."""

import json
from datetime import UTC, date, datetime, timedelta
from hashlib import sha1
from itertools import product
from types import SimpleNamespace

from django.forms import model_to_dict
from django.urls import reverse
from django.utils import timezone

from benchmarks.evaluations import run_records
from benchmarks.evaluations.sync import receiver
from benchmarks.models import Benchmark
from benchmarks.runs.models import Attempt, Entrant, Run, Try, Version, VersionTask
from benchmarks.runs.setups import resolver
from benchmarks.tasks.definitions import Blueprint, Definition
from benchmarks.tasks.models import Revision, Spec, Task, Validation
from benchmarks.tasks.validation.checks import CheckName
from fullbench.credits.models import Entry
from fullbench.host import storage
from fullbench.util.values import canonical_json
from mining.models import Commit, Source
from sandboxes.gateway.traffic import Traffic
from sandboxes.providers.pricing import Usage
from tests.support.benches import plain_harness
from tests.support.repos import Repo

MARKUP = "<script>alert(1)</script>"
ENTRANTS = ["claude-code:claude-sonnet-5-5", "codex:gpt-6.2-sol"]
PAIR = "claude-code-claude-sonnet-5-5/codex-gpt-6-2-sol"
_EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
_START = datetime(2026, 3, 1, tzinfo=UTC)


def build(member, mirrors, name="calc", commits=12, tasks=2, repetitions=3, private=False, tests=0, with_run=True):
    """Returns a benchmark in which half of the commits are eligible, with a run of tasks × 4 × repetitions attempts."""
    repo = Repo(mirrors / "acme" / name)
    parent = repo.commit("Start", {"calc.py": "A = 1\n", "pyproject.toml": "[project]\nname = 'calc'\n"})
    fix = repo.commit("Fix", {"calc.py": f"A = len('{MARKUP}') + 2\n", "tests/test_a.py": "import calc\n"})
    place = {"repository": f"https://github.com/acme/{name}", "is_private": private, "has_more": False}
    source = Source.objects.create(
        workspace=member.workspace, recipe="python", since=date(2026, 1, 1), mined_at=timezone.now(), **place
    )
    benchmark = Benchmark.objects.create(
        workspace=member.workspace, name=name, kind="private" if private else "public", source=source
    )
    Commit.objects.bulk_create(
        Commit(
            source=source,
            sha=sha1(str(number).encode()).hexdigest() if number else fix,
            parent=parent,
            message=f"Change number {number} {MARKUP}\n\nIts body.",
            committed_at=_START + timedelta(minutes=number),
            public_date=_START.date(),
            public_date_origin="author_date",
            reason=["", "no_tests", "", "merge"][number % 4],
            test_files=[f"tests/{MARKUP}.py"],
            code_files=["calc.py"],
        )
        for number in range(commits)
    )
    names = tuple(f"tests/test_a.py::test_{number}[{MARKUP}]" for number in range(tests or max(3, commits // 3)))
    blueprint = Blueprint(
        base_tree=_EMPTY_TREE,
        hidden=(),
        reference=(),
        harness=plain_harness(),
        fail_to_pass=names[:1],
        pass_to_pass=names[1:],
    )
    all_tasks = _tasks(benchmark, storage.put(canonical_json(blueprint)), tasks)
    version = _version(benchmark, all_tasks[:tasks], blueprint)
    run = add_run(member, version, repetitions) if with_run else None
    attempts = run.attempts().count() if run else 0
    Entry.objects.bulk_create(
        Entry(workspace=member.workspace, kind="grant", amount=1, subject=MARKUP) for _ in range(attempts)
    )
    return SimpleNamespace(benchmark=benchmark, task=all_tasks[0], tasks=all_tasks, version=version, run=run, repo=repo)


def _tasks(benchmark, blueprint, ready):
    """Makes the tasks. The first are ready, and the rest are unapproved, leaking, invalid and excluded in turn."""
    tasks = list(Task.objects.create_missing(benchmark))
    now = timezone.now()
    kinds = ["ready" if at < ready else ["clean", "leaks", "invalid", "excluded"][at % 4] for at in range(len(tasks))]
    leak = {"kind": "reference", "message": "quotes the upstream fix", "start": 4, "end": 9, "text": "value"}
    specs = Spec.objects.bulk_create(
        Spec(
            task=task,
            text=f"The value should count the letters of {MARKUP}",
            origin="commit_message",
            is_thin=False,
            leaks=[leak] if kind == "leaks" else [],
            approved_at=now if kind in ("ready", "invalid") else None,
        )
        for task, kind in zip(tasks, kinds, strict=True)
    )
    log = f"{MARKUP}\n" + "A line of a log.\n" * 200

    def checks(result):
        return [{"name": name, "result": result, "summary": MARKUP, "log": log} for name in CheckName]

    validations = Validation.objects.bulk_create(
        Validation(task=task, state="done", checks=checks("failed"))
        if kind == "invalid"
        else Validation(task=task, state="done", checks=checks("passed"), blueprint_digest=blueprint, strength=2)
        for task, kind in zip(tasks, kinds, strict=True)
    )
    for task, kind, spec, validation in zip(tasks, kinds, specs, validations, strict=True):
        task.spec = spec
        task.validation = validation
        task.exclusion, task.excluded_at = (MARKUP, now) if kind == "excluded" else ("", None)
    Task.objects.bulk_update(tasks, ["spec", "validation", "exclusion", "excluded_at"], batch_size=200)
    return tasks


def _version(benchmark, tasks, blueprint):
    left_out = [{"sha": "f" * 40, "code": "excluded", "reason": MARKUP}]
    counts = {"commits": 2, "ineligible": {}, "exclusions": left_out, "late_exclusions": 0, "late_edits": 0}
    version = benchmark.versions.create(
        number=1, frozen_at=timezone.now(), agent_seconds=1800, since=_START, until=_START, **counts
    )
    for task in tasks:
        statement = f"{task.spec.text} in {task}"
        digest = storage.put(canonical_json(Definition(statement=statement, blueprint=blueprint)))
        revision = Revision.objects.create(benchmark=benchmark, digest=digest, statement=statement, packs=[])
        VersionTask.objects.create(
            version=version, revision=revision, ref=task.commit.sha[:12], public_date=_START, task=task
        )
    return version


def add_version(world):
    """Adds a second version, which has the same tasks and another time limit."""
    like = model_to_dict(world.version, exclude=["id", "benchmark"])
    version = world.benchmark.versions.create(**like | {"number": 2, "agent_seconds": 600})
    for entry in world.version.tasks.all():
        entry.pk = None
        entry.version = version
        entry.save()
    return version


def _row_numbers(model):
    """Numbers a table's rows from 1, by id. The ids themselves vary, since PostgreSQL rolls back no sequence."""
    ids = model.objects.order_by("pk").values_list("pk", flat=True)
    return {pk: number for number, pk in enumerate(ids, 1)}


def add_run(member, version, repetitions, names=ENTRANTS):
    """Adds a finished run, in which two attempts in three passed."""
    run = version.runs.create(number=version.runs.count() + 1, repetitions=repetitions, started_by=member.user)
    entrants = [
        Entrant.objects.create(run=run, cutoff=each.cutoff, **each.as_model_fields())
        for each in resolver.resolve_setups(version, names, None)
    ]
    task_numbers = _row_numbers(VersionTask)
    entrant_numbers = _row_numbers(Entrant)
    rows = product(entrants, version.tasks.all(), "ab", range(1, repetitions + 1))
    verdict = {"reason": "tests_failed", "failed_tests": [MARKUP], "dropped_paths": [MARKUP], "log": MARKUP}
    attempts = Attempt.objects.bulk_create(
        Attempt(
            entrant=entrant,
            task=task,
            arm=arm,
            repetition=repetition,
            state="done",
            finished_at=timezone.now(),
            outcome="passed" if (task_numbers[task.pk] + entrant_numbers[entrant.pk] * repetition) % 3 else "failed",
            verdict=verdict,
        )
        for entrant, task, arm, repetition in rows
    )
    event = {"type": "assistant", "message": {"content": [{"type": "text", "text": MARKUP}]}}
    files = {
        "transcript": f"{json.dumps(event)}\n{MARKUP}\n",
        "log": MARKUP,
        "patch": f"diff --git a/x b/x\n+{MARKUP}\n",
    }
    digests = {name: storage.put(text.encode()) for name, text in files.items()}
    traffic = Traffic(requests=9, answered=9, usage=Usage(input=900, output=90), microdollars=40_000).as_json()
    facts = {"traffic": traffic, "microdollars": 40_000, "milliseconds": 90_000, "loss": "", "epoch": 1, **digests}
    tries = Try.objects.bulk_create(
        Try(attempt=attempt, backend="bubblewrap", attestation={"checks": {"all": True}}, **facts)
        for attempt in attempts
    )
    for attempt, graded_try in zip(attempts, tries, strict=True):
        attempt.graded = graded_try
    Attempt.objects.bulk_update(attempts, ["graded"], batch_size=200)
    return run


def add_evaluation(member, mirrors, name="ours", **sizes):
    """Returns a private benchmark whose evaluation has run, with a copy of that run as a synced run."""
    world = build(member, mirrors, name, private=True, **sizes)
    Source.objects.filter(benchmark=world.benchmark).update(settings={"unit": "commits"})
    Version.objects.filter(pk=world.version.pk).update(number=None, evaluation="first")
    world.benchmark.evaluations.create(name="first", text=f"blocks: {{name: '{MARKUP}', tool: codex, model: gpt-5.5}}")
    record = run_records.build_record(Run.objects.get(pk=world.run.pk)).model_copy(update={"benchmark": MARKUP})
    world.synced = receiver.receive_run(member, record.model_dump_json().encode())
    pk = world.benchmark.pk
    workspace = member.workspace_id
    arguments = {
        **{name: [pk] for name in ("benchmark-settings", "evaluations")},
        "evaluation": [pk, "first"],
        "evaluation-run": [pk, 1],
        "new-private-benchmark": [],
        "synced-runs": [workspace],
        "synced-run": [workspace, world.synced.pk],
    }
    world.urls = {name: reverse(name, args=args) for name, args in arguments.items()}
    return world


def addresses(world):
    """Returns the URL arguments of each of the creator's pages, by the name of its URL."""
    pk = world.benchmark.pk
    workspace = world.benchmark.workspace_id
    sha = world.task.commit.sha[:12]
    attempt = world.run.attempts().earliest("pk").pk
    return {
        **{name: [] for name in ("benchmarks", "new-benchmark", "new-suite", "new-team", "account-data")},
        **{name: [workspace] for name in ("members", "provider-keys", "api-tokens", "billing", "creator-profile")},
        "delete-workspace": [workspace],
        "agents": [workspace],
        **{name: [pk] for name in ("benchmark", "commits", "specs", "tasks", "versions", "stop-work")},
        **{name: [pk] for name in ("audit", "draft-with-model", "refresh")},
        **{name: [pk, sha] for name in ("spec", "task")},
        **{name: [pk, 1] for name in ("version", "start-run", "publish", "appeal")},
        "attempt": [pk, attempt],
        "attempt-part": [pk, attempt, "transcript"],
    }


def urls(world):
    by_name = {name: reverse(name, args=args) for name, args in addresses(world).items()}
    return by_name | {"start-run": f"{by_name['start-run']}?entrant={ENTRANTS[0]}&entrant=nothing&repetitions=3"}
