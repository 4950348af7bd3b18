"""The interface that every recipe implements, and the steps to add a recipe.

A recipe is asked about a commit three times:

1. Mining calls `classify` on each changed path. A commit that changes both tests and code is eligible.
2. Drafting calls `interface_notes`, to tell the agent which new names the hidden tests use, and
   `added_dependencies`.
3. Validation calls `declared_dependencies`, `resolve_environment` and `harness`, and runs the tests that `tests_for`
   chooses. If those cannot judge the commit, it calls `drop_unfetchable` and `fallback_harnesses`.

The result is a `Harness` (see `sandboxes.harness`): plain data, down to the source of the test runner. Runs and
grading read only the harness, so a change to a recipe never changes a task that was already validated.

A repository is untrusted. A recipe may read its files on the host, and must expect them to be malformed. It runs the
project's code and tools only in a sandbox.

A harness's scripts run in three stages, and see these folders:

    Stage                Network   Reads                                       What is kept
    Environment.script   yes       its lock's files, in /fullbench             /opt/env, /opt/builder
    Harness.set_up       no        /opt/env, /opt/builder, the tree in /work   /opt/project, new files in /work
    Harness.test         no        /opt/env, /opt/project, the tree in /work   /out/report.jsonl

Each toolchain is in /opt/NAME, and the last two stages find `Harness.files` in /fullbench. /opt/env is for what the
tests need, and /opt/builder for what only building does. Equal environments are built once, and shared between tasks.

To add a recipe:

1. Make a folder beside `python/`, with a `recipe.py` whose class inherits `RecipeDefaults`. That leaves `name`,
   `toolchains`, `self_test` and seven methods to write: `supports`, `classify`, `declared_dependencies`,
   `resolve_environment`, `harness`, `tests_for` and `interface_notes`.
2. Put the programs that run in the sandbox in its `runtime/` folder, and read them with `project_files.read_resource`.
3. Add the class to `RECIPES` in `sandboxes/recipes/__init__.py`.
4. Add an example project to `tests/sandboxes/recipes/test_contract.py`, which fails until the recipe has one.
5. Builds reach public hosts through a proxy. To let an operator name a mirror of the package registry, add its
   setting and its variable to `sandboxes.builds.indexes`, beside PyPI's and npm's.
6. If `sandboxes.tampering.pattern_rules` has no rules for the language, read that package's docstring and add some.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Protocol

from fullbench.util.values import Value
from sandboxes.harness import Environment, Harness
from sandboxes.images import Image

# The file in an environment's lock that lists the packages which `drop_unfetchable` removed.
DROPPED_PACKAGES_FILE = "left-out.txt"


class FileKind(StrEnum):
    """The part that a file plays in a commit."""

    # A test, a fixture or a helper of the tests.
    TEST = "test"
    CODE = "code"
    # Docs, examples, packaging and everything else.
    OTHER = "other"


class FallbackCause(StrEnum):
    """The reason why a commit's tests could not judge it, in a case where another harness may do better."""

    ENVIRONMENT_FAILS = "unbuilt"
    # The harness's set-up script, which may build the project, fails even with the upstream fix.
    SET_UP_FAILS = "set_up_fails"
    # The tests fail, or do not compile, even with the upstream fix.
    FIX_FAILS = "fix_fails"
    # The tests pass without the fix.
    NOTHING_FAILS = "nothing_fails"


@dataclass(frozen=True)
class Project:
    """A repository's files before and after one commit. Contents are read from git when they are asked for."""

    before: Mapping[str, bytes]
    after: Mapping[str, bytes]
    # The commit's date. Dependencies are resolved as of then.
    date: datetime
    # The nearest tag behind the commit, for projects that take their version from git.
    tag: str = ""
    # The test files that the commit adds or edits.
    tests: Sequence[str] = ()
    # The code files that the commit changes.
    code: Sequence[str] = ()


class Recipe(Protocol):
    """The rules of one ecosystem: which files are tests, how dependencies are installed, and how tests are run."""

    # What a user types after --recipe. It is stored with sources and tasks, so it never changes.
    name: str
    # The conda-forge packages that `fullbench doctor` installs, as NAME=VERSION. Each appears in /opt/NAME.
    toolchains: tuple[str, ...]
    # The shell command with which `fullbench doctor` proves that they work.
    self_test: str

    # `RecipeDefaults` has a value for each of the following.
    # The suffixes of its languages' source files. In a repository that mixes languages, they choose a commit's recipe.
    suffixes: tuple[str, ...]
    image: Image
    # A commit that changes more files or lines is not eligible.
    max_files: int
    max_lines: int
    # The whole test suite guards against regressions only if it runs in this time. Otherwise related tests do.
    max_suite_seconds: int
    # Tasks take the large sandbox and an image that the operator builds, and only recent history is fetched.
    is_large: bool
    # Patches are posted to mailing lists, whose archives say when each one became public.
    has_mailing_lists: bool
    # A mutant of the fix lacks one hunk, even where there are several files to leave out.
    mutates_by_hunk: bool
    # Patterns of protected files that stay as in the base tree, whatever the commit does to them.
    base_only_paths: tuple[str, ...]
    # Tests are compiled together, so one that does not compile takes its neighbours with it. Validation then runs the
    # parent commit's own tests too, to learn which of the neighbours passed before.
    compiles_tests: bool
    # Code files may hold tests too. `without_test_changes` separates the two, and `runner_settings` carries upstream's
    # tests to the runner, which must put them in place of the patch's own.
    has_inline_tests: bool

    def supports(self, paths: Collection[str]) -> bool:
        """Tells whether a repository with these files looks like a project of this ecosystem."""

    def classify(self, path: str) -> FileKind:
        """Returns the kind of a file, judged by its path alone. It must be fast: mining asks about every change."""

    def declared_dependencies(self, project: Project) -> Value:
        """Returns everything that `resolve_environment` depends on, except the date.

        Commits with equal values share one resolved environment, which is found by the value's digest. So a field that
        is added later must be left out of the JSON while it is empty. Raises BuildFailed for an unsupported project.
        """

    def resolve_environment(self, project: Project) -> Environment:
        """Locks the project's dependencies as of its date, and returns the lock with a script that installs it.

        One environment must serve the trees both before and after the commit. It must not hold a release of the project
        itself, which could contain the fix. Resolve with `environments.run_online_build`. The install script has a
        network too; nothing after it does. Raises BuildFailed.
        """

    def harness(self, project: Project, environment: Environment) -> Harness:
        """Returns how the project is set up and tested in that environment. Raises BuildFailed.

        Three parts need care:

        - `test` runs the files listed in /fullbench/selection.json, or all of them for an empty list. In the report
          format EVENTS, it writes a line {"test": "FILE::NAME", "status": STATUS} to /out/report.jsonl for each test,
          and {"test": "FILE", "status": "failed"} for a file that does not load or compile. A test's name must be
          the same in every run. `sandboxes.workbench.reports` reads this format.
        - `canary` is a failing test in the project's language. Grading adds it beside the hidden tests, and rejects a
          patch under which it does not fail.
        - `protected` must match every test file, and every file that decides how tests are run. Grading drops a
          patch's changes to those, and the commit's own changes to them become the hidden tests.

        Raise `recipe_revision` whenever the harness changes for the same commit.
        """

    def tests_for(self, project: Project, paths: Sequence[str]) -> list[str]:
        """Returns the runnable test files that are among `paths`, or that read or test a file among `paths`.

        An empty list means that the harness runs the whole suite.
        """

    def interface_notes(self, project: Project, code: Sequence[str], tests: Sequence[str]) -> list[str]:
        """Returns a line of Markdown for each name, signature or exact text that the code adds and the tests use.

        The lines are added to the spec, so they must not show how the fix works.
        """

    # `RecipeDefaults` implements each of the following.

    def has_valid_syntax(self, path: str, content: bytes) -> bool:
        """Tells whether a code file parses. Validation skips a mutant that does not, since any test would catch it."""

    def added_dependencies(self, project: Project) -> list[str]:
        """Returns the packages that the commit adds to its code's dependencies, each as its name and its version.

        The spec tells the agent that these are installed, so the environment must have them.
        """

    def drop_unfetchable(self, environment: Environment, log: str) -> Environment | None:
        """Returns the environment without the packages that its failed build could not fetch, or else None.

        The names of the dropped packages go into the lock's DROPPED_PACKAGES_FILE.
        """

    def fallback_harnesses(self, project: Project, environment: Environment, cause: FallbackCause) -> Iterator[Harness]:
        """Yields other harnesses to validate with, such as one on another compiler version, the likeliest first."""

    def runner_settings(self, project: Project) -> Mapping[str, bytes]:
        """Returns files to add to the hidden tests, so that the runner has upstream's settings under any patch.

        This is for settings in a file that a patch must be free to edit, such as pyproject.toml. The result must depend
        only on the project's files, since `fullbench verify --regrade` works it out again from those.
        """

    def without_test_changes(self, path: str, before: bytes, after: bytes) -> bytes:
        """Returns a code file as it is after a commit, but with the tests inside it as they were before the commit.

        The result must be exactly `after` if the commit changes no test in the file, and exactly `before` if it changes
        only tests. A missing file is given as empty. It is called only if the recipe `has_inline_tests`.
        """
