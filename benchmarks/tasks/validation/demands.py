"""The check `accepts_variants`: finds the names and wordings of a fix that its tests insist on.

A variant of the fix has one new name renamed, or one new message reworded. It behaves as the fix does, so if it fails,
the spec must give that name or wording.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

from benchmarks.tasks import inline_tests
from benchmarks.tasks.evidence import Demand, DemandKind
from benchmarks.tasks.grading.grader import FailureReason
from benchmarks.tasks.preparation.task_preparer import PreparedTask
from benchmarks.tasks.source_code import translations, variants
from benchmarks.tasks.source_code.changed_files import ChangedFile
from benchmarks.tasks.source_code.variants import Contents
from benchmarks.tasks.validation import mutants
from benchmarks.tasks.validation.mutant_grader import MutantGrader, RunAll
from fullbench.host.processes import ProcessFailed
from fullbench.util.text import sanitize
from sandboxes.recipes.project_files import new_lines

_MAX_VARIANTS = 4
_MAX_DEMANDS = 40


def find_demands(task: PreparedTask, grading: MutantGrader, run_all: RunAll, statement: str) -> list[Demand]:
    """Returns what the task's tests insist on.

    Only what the tests mention can matter. To save time, a variant is run only for a private name, or for something
    that `statement` does not give. The rest is returned as unconfirmed.
    """
    files = mutants.changed_files(task)
    separated = inline_tests.separate_tests(task.project, task.recipe)
    test_paths = {*separated.tests, *(change.path for change in task.blueprint.hidden)}
    test_text = new_lines(separated, sorted(test_paths)).replace("\\", "")
    found = [*_names(task, files, test_text), *_wordings(files, test_text), *_translations(task, test_text)]
    candidates = dict(found[:_MAX_DEMANDS])
    unstated = [demand for demand in candidates if not demand.is_given_by(statement)]
    private = [demand for demand in candidates if demand.kind == DemandKind.PRIVATE_NAME and demand not in unstated]
    # One private name is enough to put a task in doubt.
    to_run = [*unstated, *private[:2]][:_MAX_VARIANTS]
    verdicts = run_all([partial(grading.grade, mutants.edited_fix(task, candidates[demand])) for demand in to_run])
    reasons = {demand: verdict.reason for demand, verdict in zip(to_run, verdicts, strict=True)}
    return [
        demand.model_copy(update={"is_confirmed": reasons.get(demand) == FailureReason.TESTS_FAILED})
        for demand in candidates
        if reasons.get(demand) != FailureReason.NONE
    ]


def _names(task: PreparedTask, files: Sequence[ChangedFile], test_text: str) -> Iterator[tuple[Demand, Contents]]:
    test_words = set(re.findall(r"\w+", test_text))
    for name, path, is_private in variants.find_new_names(files):
        if name in test_words and not _is_in_base_tree(task, name):
            kind = DemandKind.PRIVATE_NAME if is_private else DemandKind.NAME
            demand = Demand(kind=kind, path=sanitize(path), text=name, phrases=(name,), is_confirmed=False)
            yield demand, variants.renamed(files, name)


def _is_in_base_tree(task: PreparedTask, name: str) -> bool:
    """Tells whether the project had a name already. It may then be an inherited one, which cannot be renamed."""
    with suppress(ProcessFailed):
        task.bench.trees.run("grep", "--quiet", "-I", "--word-regexp", "--fixed-strings", "-e", name, task.bench.base)
        return True
    return False


def _wordings(files: Sequence[ChangedFile], test_text: str) -> Iterator[tuple[Demand, Contents]]:
    old_text = "\n".join(file.before.decode(errors="replace") for file in files)
    for message in variants.find_new_messages(files):
        # An agent can copy a phrase from the messages that are there.
        if phrases := [phrase for phrase in message.quoted_phrases(test_text) if phrase not in old_text]:
            yield _wording_demand(message.file.path, message.text, phrases), variants.reworded(message)


def _translations(task: PreparedTask, test_text: str) -> Iterator[tuple[Demand, Contents]]:
    paths = [change.path for change in task.blueprint.reference if change.path.endswith(translations.SUFFIXES)]
    for path in paths:
        file = ChangedFile(path, task.project.before.get(path, b""), task.project.after.get(path, b""))
        for translation in translations.find_quoted_translations(file, test_text):
            yield _wording_demand(path, translation.text, translation.phrases), {path: translation.reworded}


def _wording_demand(path: str, text: str, phrases: Sequence[str]) -> Demand:
    return Demand(
        kind=DemandKind.WORDING,
        path=sanitize(path),
        text=sanitize(text),
        phrases=tuple(map(sanitize, phrases)),
        is_confirmed=False,
    )
