"""Makes a spec out of a text, whoever wrote it: adds the interface notes, and runs the checks."""

from benchmarks.tasks import inline_tests, upstream
from benchmarks.tasks.models import Spec, Task
from benchmarks.tasks.specs import commit_docs, leaks, statement_text
from fullbench.util.text import sanitize
from sandboxes.recipes import new_dependencies
from sandboxes.recipes.protocol import Project, Recipe


def build_spec(task: Task, text: str, origin: Spec.Origin) -> Spec:
    """Returns an unsaved Spec made of `text` and the task's interface notes, checked for leaks and thinness.

    A commit message or an issue also gets the commit's changelog entry and docs. If `origin` is PAGE, the text is a
    published statement, which stays exactly as it is.
    """
    source = task.benchmark.source
    with upstream.open_commit(source, task.commit) as (mirror, project):
        recipe = source.recipe_for_commit(task.commit)
        solution = solution_of(task, project, recipe)
        notes = interface_notes(project, recipe)
        if origin in (Spec.Origin.COMMIT_MESSAGE, Spec.Origin.ISSUE):
            changes = mirror.changes(*upstream.project_trees(mirror, source, task.commit))
            sections = commit_docs.write_sections(solution, [change.path for change in changes if change.is_file])
            text = "\n\n".join([text, *sections]).strip()
        if origin != Spec.Origin.PAGE:
            text = statement_text.add_interface_notes(text, notes)
        found_leaks = leaks.find_leaks(text, solution, allowed_lines=statement_text.interface_note_lines(notes))
    return Spec(
        task=task,
        text=text,
        origin=origin,
        leaks=[leak.as_json() for leak in found_leaks],
        is_thin=origin != Spec.Origin.PAGE and statement_text.is_thin(text),
    )


def interface_notes(project: Project, recipe: Recipe) -> list[str]:
    """Returns a line of Markdown for each name, text and dependency that a solver could not guess."""
    notes = recipe.interface_notes(project, project.code, project.tests)
    return [sanitize(note) for note in (*notes, *new_dependencies.write_notes(recipe, project))]


def solution_of(task: Task, project: Project, recipe: Recipe) -> leaks.Solution:
    """Returns what a task's spec must not give away."""
    separated = inline_tests.separate_tests(project, recipe)
    return leaks.Solution(
        sha=task.commit.sha,
        repository=task.benchmark.source.repository,
        subject=task.commit.subject,
        before=separated.before,
        after=separated.after,
        code_files=task.commit.code_files,
        test_files=separated.tests,
        pull_request=task.pull_request,
    )
