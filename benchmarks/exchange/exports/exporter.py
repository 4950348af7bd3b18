"""A version, or a private benchmark's ready tasks, as the files of a peer's format."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import tomli_w
from django.db.models import Q

from benchmarks.evaluations import run_reference
from benchmarks.exchange import task_files
from benchmarks.exchange.exports import task_writer, trajectories
from benchmarks.exchange.exports.task_writer import Outgoing
from benchmarks.exchange.imports.harbor import TESTS
from benchmarks.exchange.task_files import File
from benchmarks.models import Benchmark
from benchmarks.runs.models import Version
from benchmarks.runs.results import attempt_records, version_scores
from benchmarks.runs.versions import freezer, task_selection
from benchmarks.tasks import git_objects
from benchmarks.tasks.definitions import Definition
from benchmarks.tasks.models import Task
from fullbench.error_codes import Code
from fullbench.errors import NextStep, Refusal
from fullbench.util.text import format_count, format_list
from fullbench.util.values import Value
from fullbench.workspaces.models import Member, Role

LOSSES = "losses.json"
FORMATS = {"harbor": "Harbor", "benchflow": "BenchFlow", "swebench": "SWE-bench"}
_ALWAYS = {
    "second_run": "A task whose pass-to-pass tests alone fail gets no second run.",
    "limits": "Limits on disk, output and processes are the runner's, and so are spending limits.",
    "gateway": "No gateway takes the provider's search and other tools out of requests.",
    "dates": "Public dates are only metadata, so scores are not narrowed to fresh tasks.",
    "image": "The image is built on Debian's own, from the same locks, and is not byte for byte the sandbox's.",
}
_BY_FORMAT = {
    "harbor": {"network": "Agents may reach Anthropic, OpenAI and OpenRouter. Harbor must be told of any other."},
    "benchflow": {
        "network": "BenchFlow opens the network for an agent that needs a model, so that one could fetch the fix.",
        "shared_verifier": "The tests run in the agent's own container, so what it changed outside /work stays.",
    },
    "swebench": {
        "network": "The format has no network policy and no time limit for an agent.",
        "images": "Each line names an image that you must build first, with build-images.sh.",
        "history": "The image has the base tree as one commit, so `base_commit` is only a label there.",
    },
}


class Loss(Value):
    code: str
    message: str
    # Empty if it is of them all.
    tasks: tuple[str, ...] = ()


@dataclass
class Export:
    """Its files are made as they are asked for, and its digests and losses are whole after the last."""

    member: Member
    benchmark: Benchmark
    version: Version | None
    format: str
    with_transcripts: bool = False
    digests: dict[str, str] = field(default_factory=dict)
    transcripts: int = 0
    _losses: dict[tuple[str, str], list[str]] = field(default_factory=dict)

    @property
    def losses(self) -> list[Loss]:
        general = [Loss(code=code, message=message) for code, message in (_ALWAYS | _BY_FORMAT[self.format]).items()]
        return [
            *(Loss(code=code, message=message, tasks=tuple(tasks)) for (code, message), tasks in self._losses.items()),
            *general,
        ]

    def files(self) -> Iterator[tuple[str, File]]:
        lines = []
        for task, packs in self._tasks():
            if not self._can_travel(task):
                continue
            with git_objects.open_packs(packs) as trees:
                files = task_writer.folder(task, trees, self.format != "harbor")
            self.digests[task.name] = task_files.digest(files)
            yield from ((f"tasks/{task.name}/{path}", file) for path, file in files.items())
            if self.format == "swebench":
                lines.append(task_writer.line(task, files, f"tasks/{task.name}"))
                if "\ufffd" in (row := json.loads(lines[-1]))["patch"] + row["test_patch"]:
                    self._lose("encoding", "Its patches are not UTF-8, so their text in the line does not apply.", task)
        if self.format == "swebench":
            builds = [
                f"docker build -t {task_writer.image_name(name)} tasks/{name}/environment\n" for name in self.digests
            ]
            yield "tasks.jsonl", File("".join(lines).encode())
            yield (
                "build-images.sh",
                File("".join(['#!/bin/sh\nset -e\ncd "$(dirname "$0")"\n', *builds]).encode(), task_files.PROGRAM),
            )
        yield from self._reference()
        yield from self._transcripts()
        yield ".gitattributes", File(b"# A task's digest is of its bytes.\n* -text\n")
        about = {"benchmark": self.benchmark.name, "format": self.format, "tasks": list(self.digests)}
        yield LOSSES, task_writer.as_json(about | {"losses": [loss.as_json() for loss in self.losses]})

    def _tasks(self) -> Iterator[tuple[Outgoing, list[str]]]:
        if self.version:
            for entry in self.version.tasks.select_related("revision", "task__commit"):
                assert entry.task
                yield self._outgoing(entry.task, entry.revision.definition()), entry.revision.packs
        for task in [] if self.version else task_selection.ready_tasks(self.benchmark):
            assert task.validation
            yield self._outgoing(task, freezer.task_definition(task)), task.validation.packs

    def _outgoing(self, task: Task, definition: Definition) -> Outgoing:
        source, commit = self.benchmark.source, task.commit
        name = (
            re.sub(r"[^\w.-]+", "-", commit.label, flags=re.ASCII).strip(".-")
            or f"{task_writer.slug(self.benchmark.name)}-{commit.sha[:12]}"
        )
        seconds = self.version.agent_seconds if self.version else freezer.DEFAULT_AGENT_MINUTES * 60
        url = source.parsed_settings.forge.url or source.repository
        repository = url.removeprefix("https://").removeprefix("github.com/") if url.startswith("https://") else ""
        name += f"-{commit.sha[:6]}" * (name in self.digests)
        return Outgoing(name, self.benchmark.name, definition, commit.committed_at, seconds, repository, commit.parent)

    def _can_travel(self, task: Outgoing) -> bool:
        harness = task.definition.blueprint.harness
        if harness.report == "ktap":
            self._lose("left_out", "Left out: a kernel's task needs its shared build, and ptrace.", task)
        elif f"/{TESTS}/" in harness.protected:
            self._lose("left_out", "Left out: it was imported from a Harbor folder, which is its best form.", task)
        else:
            if "indexes.txt" in harness.environment.lock:
                self._lose("index", "Its image needs your private index, whose address and key are not exported.", task)
            if not harness.canary.file:
                self._lose("canary", "It has no canary, so a forged report is not caught.", task)
            return True
        return False

    def _lose(self, code: str, message: str, task: Outgoing) -> None:
        self._losses.setdefault((code, message), []).append(task.name)

    def _reference(self) -> Iterator[tuple[str, File]]:
        """The one that the tasks were imported with, or else the setup that leads the version's leaderboard."""
        table, standings = (
            self.benchmark.reference,
            version_scores.load_standings(self.version) if self.version else None,
        )
        if not table and standings and standings.results.ranked and not standings.is_demo:
            leader = next(each for each in standings.entrants if each.id == standings.results.ranked[0].id)
            table = run_reference.declared_settings(leader.facts, 2 * leader.repetitions) | {
                "source": str(self.version)
            }
        if table:
            yield f"tasks/{run_reference.FILE_NAME}", File(tomli_w.dumps({"reference": table}).encode())

    def _transcripts(self) -> Iterator[tuple[str, File]]:
        attempts = attempt_records.list_attempts(self.member, self.benchmark).exclude(graded=None)
        if self.version:
            evaluated = ~Q(task__version__evaluation="") & Q(task__revision__in=self.version.tasks.values("revision"))
            attempts = attempts.filter(Q(task__version=self.version) | evaluated)
        for attempt in attempts if self.with_transcripts else ():
            if attempt.entrant.setup.facts.agent:
                self.transcripts += 1
                yield (
                    f"transcripts/attempt-{attempt.pk}.json",
                    task_writer.as_json(trajectories.of(self.member, attempt)),
                )


def create_export(
    member: Member, benchmark: Benchmark, number: int | None, format: str, with_transcripts: bool = False
) -> Export:
    """The newest version unless one is named. A private benchmark that has none gives the tasks that are ready."""
    member.require(Role.MEMBER, benchmark.workspace_id)
    if format not in FORMATS:
        raise Refusal(Code.NOT_FOUND, f"There is no format {format[:40]!r}.", f"Choose from: {', '.join(FORMATS)}.")
    is_unfrozen = benchmark.can.run_evaluations and not number and not Version.objects.frozen(benchmark).exists()
    if is_unfrozen and not task_selection.ready_tasks(benchmark):
        raise Refusal(
            Code.NO_TASKS,
            f"{benchmark} has no task that is ready.",
            NextStep("Validate its tasks.", f"fullbench validate {benchmark}"),
        )
    if benchmark.source.effective_recipe.is_large:
        raise Refusal(
            Code.CANNOT_EXPORT, "A kernel's tasks need their shared builds, which none of these formats can hold."
        )
    return Export(
        member,
        benchmark,
        None if is_unfrozen else Version.objects.numbered(benchmark, number),
        format,
        with_transcripts,
    )


def format_loss(loss: Loss) -> str:
    return (
        f"{loss.message} ({format_count(len(loss.tasks), 'task')}: {format_list(list(loss.tasks), 3)})"
        if loss.tasks
        else loss.message
    )
