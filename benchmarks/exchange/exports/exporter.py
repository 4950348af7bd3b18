"""Exports a version, or a private benchmark's ready tasks, and lists what the other runner's format cannot carry."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

import tomli_w
from django.db.models import Q

from benchmarks.evaluations import run_reference
from benchmarks.exchange import layout, task_files
from benchmarks.exchange.exports import task_writer, trajectories
from benchmarks.exchange.exports.task_writer import ExportedTask, json_file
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
from sandboxes.harness import ReportFormat

LOSSES_FILE = "losses.json"


class ExportFormat(StrEnum):
    """The runner whose format an export is in."""

    HARBOR = "harbor"
    BENCHFLOW = "benchflow"
    SWEBENCH = "swebench"


# Each format's title, by the name that people type.
FORMATS = {"harbor": "Harbor", "benchflow": "BenchFlow", "swebench": "SWE-bench"}

_LOSSES_IN_EVERY_FORMAT = {
    "second_run": "A task whose pass-to-pass tests alone fail gets no second run.",
    "limits": "Limits on disk, output and processes are the runner's, and so are spending limits.",
    "gateway": "No gateway takes the provider's search and other tools out of requests.",
    "dates": "Public dates are only metadata, so scores are not narrowed to fresh tasks.",
    "image": "The image is built on Debian's own, from the same locks, and is not byte for byte the sandbox's.",
}
_LOSSES_BY_FORMAT = {
    ExportFormat.HARBOR: {
        "network": "Agents may reach Anthropic, OpenAI and OpenRouter. Harbor must be told of any other."
    },
    ExportFormat.BENCHFLOW: {
        "network": "BenchFlow opens the network for an agent that needs a model, so that one could fetch the fix.",
        "shared_verifier": "The tests run in the agent's own container, so what it changed outside /work stays.",
    },
    ExportFormat.SWEBENCH: {
        "network": "The format has no network policy and no time limit for an agent.",
        "images": "Each line names an image that you must build first, with build-images.sh.",
        "history": "The image has the base tree as one commit, so `base_commit` is only a label there.",
    },
}


class Loss(Value):
    """Something that Fullbench does for a task, and that the exported task does not get."""

    code: str
    message: str
    # The tasks that it applies to. Empty means all of them.
    tasks: tuple[str, ...] = ()


@dataclass
class Export:
    """A benchmark's tasks in the format of Harbor, BenchFlow or SWE-bench, as files that `files` generates on demand.

    `digests`, `losses` and `transcripts` are complete only once every file has been generated.
    """

    member: Member
    benchmark: Benchmark
    # None for a private benchmark's ready tasks.
    version: Version | None
    format: ExportFormat
    with_transcripts: bool = False
    # The digest of each task that has been written, by its name.
    digests: dict[str, str] = field(default_factory=dict)
    transcripts: int = 0
    # The names of the tasks that have a loss, by the loss's code and message.
    _task_losses: dict[tuple[str, str], list[str]] = field(default_factory=dict)

    @property
    def losses(self) -> list[Loss]:
        """The things that Fullbench does for the tasks and that are lost in this export.

        Losses that affect particular tasks come first, followed by losses that affect every export in this format.
        """
        losses = [
            Loss(code=code, message=message, tasks=tuple(tasks)) for (code, message), tasks in self._task_losses.items()
        ]
        general = _LOSSES_IN_EVERY_FORMAT | _LOSSES_BY_FORMAT[self.format]
        return losses + [Loss(code=code, message=message) for code, message in general.items()]

    def files(self) -> Iterator[tuple[str, File]]:
        """Yields each file of the export with its path, and writes nothing to disk. One task is in memory at a time.

        The files are the tasks, a run-reference.toml if there is a reference setup, transcripts if they were asked for,
        .gitattributes and losses.json.
        """
        yield from self._task_files()
        if reference := self._reference():
            yield f"tasks/{run_reference.FILE_NAME}", File(tomli_w.dumps({"reference": reference}).encode())
        if self.with_transcripts:
            yield from self._transcript_files()
        yield ".gitattributes", File(b"# A task's digest is of its bytes.\n* -text\n")
        summary = {
            "benchmark": self.benchmark.name,
            "format": self.format,
            "tasks": list(self.digests),
            "losses": [loss.as_json() for loss in self.losses],
        }
        yield LOSSES_FILE, json_file(summary)

    def _task_files(self) -> Iterator[tuple[str, File]]:
        swebench_lines = []
        for task, packs in self._tasks():
            if reason := _reason_to_leave_out(task):
                self._add_loss("left_out", f"Left out: {reason}", task)
                continue
            self._note_task_losses(task)
            with git_objects.open_packs(packs) as trees:
                # A SWE-bench row is built on BenchFlow's kind of folder, whose tests run in the agent's container.
                files = task_writer.task_folder(task, trees, for_benchflow=self.format != ExportFormat.HARBOR)
            self.digests[task.name] = task_files.digest(files)
            yield from ((f"tasks/{task.name}/{path}", file) for path, file in files.items())
            if self.format == ExportFormat.SWEBENCH:
                row = task_writer.swebench_row(task, files, f"tasks/{task.name}")
                swebench_lines.append(json.dumps(row) + "\n")
                if "\ufffd" in row["patch"] + row["test_patch"]:
                    message = "Its patches are not UTF-8, so their text in the line does not apply."
                    self._add_loss("encoding", message, task)
        if self.format == ExportFormat.SWEBENCH:
            yield "tasks.jsonl", File("".join(swebench_lines).encode())
            yield "build-images.sh", task_writer.build_images_script(self.digests)

    def _tasks(self) -> Iterator[tuple[ExportedTask, list[str]]]:
        """Yields each task to export, with the digests of the stored git packs that hold the task's files."""
        if self.version:
            for entry in self.version.tasks.select_related("revision", "task__commit"):
                assert entry.task
                yield self._describe(entry.task, entry.revision.definition()), entry.revision.packs
        else:
            for task in task_selection.ready_tasks(self.benchmark):
                assert task.validation
                yield self._describe(task, freezer.task_definition(task)), task.validation.packs

    def _describe(self, task: Task, definition: Definition) -> ExportedTask:
        source = self.benchmark.source
        url = source.parsed_settings.forge.url or source.repository
        return ExportedTask(
            name=self._folder_name(task),
            benchmark=self.benchmark.name,
            definition=definition,
            date=task.commit.committed_at,
            agent_seconds=self.version.agent_seconds if self.version else freezer.DEFAULT_AGENT_MINUTES * 60,
            repository=url.removeprefix("https://").removeprefix("github.com/") if url.startswith("https://") else "",
            base_commit=task.commit.parent,
        )

    def _folder_name(self, task: Task) -> str:
        """Returns the name of a task's folder, which differs from those of the tasks already in this export.

        An imported task keeps its own name. Any other task is named after the benchmark and the commit id.
        """
        commit = task.commit
        name = re.sub(r"[^\w.-]+", "-", commit.label, flags=re.ASCII).strip(".-")
        name = name or f"{layout.slug(self.benchmark.name)}-{commit.sha[:12]}"
        return f"{name}-{commit.sha[:6]}" if name in self.digests else name

    def _note_task_losses(self, task: ExportedTask) -> None:
        harness = task.definition.blueprint.harness
        if "indexes.txt" in harness.environment.lock:
            self._add_loss("index", "Its image needs your private index, whose address and key are not exported.", task)
        if not harness.canary.file:
            self._add_loss("canary", "It has no canary, so a forged report is not caught.", task)

    def _add_loss(self, code: str, message: str, task: ExportedTask) -> None:
        self._task_losses.setdefault((code, message), []).append(task.name)

    def _reference(self) -> dict[str, Any] | None:
        """Returns the settings to export as the reference setup, against which others can compare their runs, or None.

        They are the settings that the tasks were imported with, or else those of the top entrant on the version's
        leaderboard, unless that leaderboard is a demonstration.
        """
        if self.benchmark.reference:
            return dict(self.benchmark.reference)
        standings = version_scores.load_standings(self.version) if self.version else None
        if not standings or not standings.results.ranked or standings.is_demo:
            return None
        leader = next(entrant for entrant in standings.entrants if entrant.id == standings.results.ranked[0].id)
        return run_reference.declared_settings(leader.facts, 2 * leader.repetitions) | {"source": str(self.version)}

    def _transcript_files(self) -> Iterator[tuple[str, File]]:
        attempts = attempt_records.list_attempts(self.member, self.benchmark).exclude(graded=None)
        if self.version:
            # An evaluation runs on a version of its own, so its attempts are matched by their tasks' revisions.
            evaluated = ~Q(task__version__evaluation="") & Q(task__revision__in=self.version.tasks.values("revision"))
            attempts = attempts.filter(Q(task__version=self.version) | evaluated)
        for attempt in attempts:
            if attempt.entrant.setup.facts.agent:
                self.transcripts += 1
                trajectory = trajectories.build_trajectory(self.member, attempt)
                yield f"transcripts/attempt-{attempt.pk}.json", json_file(trajectory)


def _reason_to_leave_out(task: ExportedTask) -> str:
    harness = task.definition.blueprint.harness
    if harness.report == ReportFormat.KTAP:
        return "a kernel's task needs its shared build, and ptrace."
    if f"/{layout.HARBOR_TESTS_DIR}/" in harness.protected:
        return "it was imported from a Harbor folder, which is its best form."
    return ""


def create_export(
    member: Member, benchmark: Benchmark, number: int | None, format: str, with_transcripts: bool = False
) -> Export:
    """Returns an Export of the benchmark's version `number`, or of its newest version, in the named format.

    No file is made until `Export.files` is read. A private benchmark that has no version exports the tasks that are
    ready. Refuses an unknown format, a kernel's tasks, or a benchmark with nothing to export.
    """
    member.require(Role.MEMBER, benchmark.workspace_id)
    if format not in FORMATS:
        raise Refusal(Code.NOT_FOUND, f"There is no format {format[:40]!r}.", f"Choose from: {', '.join(FORMATS)}.")
    is_unfrozen = benchmark.can.run_evaluations and not number and not Version.objects.frozen(benchmark).exists()
    if is_unfrozen and not task_selection.ready_tasks(benchmark):
        validate = NextStep("Validate its tasks.", f"fullbench validate {benchmark}")
        raise Refusal(Code.NO_TASKS, f"{benchmark} has no task that is ready.", validate)
    if benchmark.source.effective_recipe.is_large:
        message = "A kernel's tasks need their shared builds, which none of these formats can hold."
        raise Refusal(Code.CANNOT_EXPORT, message)
    version = None if is_unfrozen else Version.objects.numbered(benchmark, number)
    return Export(member, benchmark, version, ExportFormat(format), with_transcripts)


def format_loss(loss: Loss) -> str:
    """Returns a loss's message, followed by the first few tasks that it applies to."""
    if not loss.tasks:
        return loss.message
    return f"{loss.message} ({format_count(len(loss.tasks), 'task')}: {format_list(list(loss.tasks), 3)})"
