"""Makes a spec out of a text, whoever wrote it: adds the interface notes, and runs the checks."""

from benchmarks.tasks import inline_tests, upstream
from benchmarks.tasks.models import Spec, Task
from benchmarks.tasks.specs import leaks, statement_text
from fullbench.util.text import sanitize
from sandboxes.recipes import new_dependencies


def build_spec(task: Task, text: str, origin: Spec.Origin) -> Spec:
    """Returns an unsaved Spec made of `text` and the task's interface notes, checked for leaks and thinness.

    If `origin` is PAGE, the text is a published statement, and no notes are added to it.
    """
    source = task.benchmark.source
    commit = task.commit
    with upstream.open_commit(source, commit) as (_, project):
        recipe = source.recipe_for_commit(commit)
        notes = recipe.interface_notes(project, commit.code_files, commit.test_files)
        notes = [sanitize(note) for note in (*notes, *new_dependencies.write_notes(recipe, project))]
        # A published statement must stay exactly as it is.
        if origin != Spec.Origin.PAGE:
            text = statement_text.add_interface_notes(text, notes)
        separated = inline_tests.separate_tests(project, recipe)
        solution = leaks.Solution(
            sha=commit.sha,
            repository=source.repository,
            subject=commit.subject,
            before=separated.before,
            after=separated.after,
            code_files=commit.code_files,
            test_files=separated.tests,
            pull_request=task.pull_request,
        )
        found_leaks = leaks.find_leaks(text, solution, allowed_lines=statement_text.interface_note_lines(notes))
    return Spec(
        task=task,
        text=text,
        origin=origin,
        leaks=[leak.as_json() for leak in found_leaks],
        is_thin=statement_text.is_thin(text),
    )
