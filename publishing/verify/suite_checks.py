"""Checks a suite's document against the snapshots of its members, and has their patches graded again."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from benchmarks.runs.results.version_scores import RecordedEntrant
from benchmarks.suites import merging
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.jobs.foreground import Progress
from fullbench.util.text import format_count
from publishing.snapshot import suite_formats
from publishing.snapshot.suite_formats import MemberFacts, MemberSnapshot, SuiteSnapshot
from publishing.verify import document_checks
from publishing.verify.regrader import RegradeCounts, Regrader
from publishing.verify.signed_json import CheckFailed
from publishing.verify.targets import Target

_MEMBER_NAME = re.compile(r"[a-z0-9-]{1,40}")


def verify_members(suite: SuiteSnapshot, target: Target, removed: Mapping[str, str]) -> list[MemberSnapshot]:
    """Fetches and verifies each member's snapshot, but not those whose digests are in `removed`."""
    names = [member.name for member in suite.members]
    if len(set(names)) < len(names) or not all(map(_MEMBER_NAME.fullmatch, names)):
        raise CheckFailed("It names a member twice, or by a name that no member can have.")
    return [_verify_member(suite, facts, target) for facts in suite.members if facts.digest not in removed]


def require_merge_of(suite: SuiteSnapshot, members: Sequence[MemberSnapshot]) -> str:
    """Raises `CheckFailed` unless a suite's tasks and attempts are those that its members give.

    If some members are no longer served, it compares the tasks and attempts of the rest.
    """
    counts = Counter(task.member for task in suite.tasks)
    if counts != Counter({member.name: member.tasks for member in suite.members}):
        raise CheckFailed("Its members' numbers of tasks do not agree with its tasks.")
    parts = [member.for_merging() for member in members]
    own_tasks = {(member.member, task.ref): task for member in members for task in member.tasks}
    expected = [
        suite_formats.task_facts(task, own_tasks[task.member, task.own_ref])
        for task in merging.counted_tasks(parts, suite.version.most_per_repository)
    ]
    names = {member.member for member in members}
    stated = [task for task in suite.tasks if task.member in names]
    is_whole = len(members) == len(suite.members)
    # A task may have been left out as a copy of one in a member that is no longer served.
    if different := (set(stated) ^ set(expected) if is_whole else set(stated) - set(expected)):
        task = min(different, key=lambda task: task.ref)
        raise CheckFailed(f"The suite and its member {task.member} differ in the task {task.ref}.")
    merged = merging.merge_entrants(parts, stated)
    _require_same_attempts(suite.entrants, merged, {task.ref: task.member for task in stated})
    if is_whole and list(suite.entrants) != merged:
        raise CheckFailed("An entrant's setup, cutoff or standing is not what the members' snapshots give.")
    return f"{format_count(len(members), 'member')} verified, and the suite's tasks and attempts follow from theirs."


def regrade_members(
    members: Sequence[MemberSnapshot], read_blob: Callable[[str], bytes], counts: RegradeCounts, progress: Progress
) -> str:
    """Grades every member's patches again. One whose repository is gone is skipped, and holds up no other."""
    total = sum(len(member.tasks) for member in members)
    finished = 0

    def show_progress(done: int, of_member: int) -> None:
        progress(finished + done, total)

    for member in members:
        regrader = Regrader(member.source, member.tasks, member.entrants, read_blob, counts)
        try:
            regrader.grade_all(show_progress)
        except CheckFailed as failure:
            raise CheckFailed(f"In the member {member.member}: {failure}") from failure
        except Refusal as refusal:
            if refusal.code != Code.REPOSITORY_NOT_PUBLIC:
                raise
            regrader.skip_all(f"the repository of {member.member} is gone or private")
        finished += len(member.tasks)
    return counts.require_some_graded()


def _verify_member(suite: SuiteSnapshot, facts: MemberFacts, target: Target) -> MemberSnapshot:
    subject = f"The member {facts.name}"
    try:
        content = target.read_member(suite.version_number, facts.name)
    except Refusal as refusal:
        raise CheckFailed(f"{subject} is named by the suite, and cannot be read. {refusal.message}") from refusal
    verification = document_checks.verify_document(content, target.find_keys)
    member = verification.snapshot
    if not verification.ok:
        raise CheckFailed(f"{subject} does not verify. {verification.checks[-1].detail}")
    if verification.digest != facts.digest or not isinstance(member, MemberSnapshot):
        raise CheckFailed(f"{subject} is not the snapshot that the suite names.")
    stated = (suite.address, facts.name, facts.repository, facts.recipe)
    if (member.address, member.member, member.source.repository, member.source.recipe) != stated:
        raise CheckFailed(f"{subject} has another name, repository or recipe than the suite says.")
    return member


def _require_same_attempts(
    stated: Sequence[RecordedEntrant], merged: Sequence[RecordedEntrant], member_by_ref: Mapping[str, str]
) -> None:
    """Raises `CheckFailed` unless two lists of entrants have the same attempts on these tasks."""
    stated_attempts, merged_attempts = (
        Counter(
            (entrant.name, identity, attempt)
            for entrant in entrants
            for identity in [entrant.facts.portable_identity]
            for attempt in entrant.attempts
            if attempt.task in member_by_ref
        )
        for entrants in (stated, merged)
    )
    for name, _, attempt in (stated_attempts - merged_attempts) + (merged_attempts - stated_attempts):
        raise CheckFailed(
            f"The suite and its member {member_by_ref[attempt.task]} differ in attempt "
            f"{attempt.arm}{attempt.repetition} of {name} on the task {attempt.task}."
        )
