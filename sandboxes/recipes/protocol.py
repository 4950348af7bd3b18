"""A recipe classifies files, chooses an environment and writes the harness."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, Protocol

from fullbench.util.values import Value
from sandboxes.harness import Environment, Harness
from sandboxes.images import Image

FileKind = Literal["test", "code", "other"]
# Why a commit's own tests could not judge it: they have no environment, fail even with its fix, or pass without.
Loss = Literal["unbuilt", "fix_fails", "nothing_fails"]
# A file in an environment's lock.
LEFT_OUT = "left-out.txt"


@dataclass(frozen=True)
class Project:
    """A repository on both sides of one change."""

    before: Mapping[str, bytes]
    after: Mapping[str, bytes]
    date: datetime
    # The nearest tag behind the change, for projects that take their version from git.
    tag: str = ""
    # The test files that the change adds or edits.
    tests: Sequence[str] = ()
    # The code files that it changes.
    code: Sequence[str] = ()


class Recipe(Protocol):
    name: str
    max_files: int
    max_lines: int
    # The whole suite guards against regressions only if it runs in this time.
    suite_seconds: int
    # It takes the large sandbox and an image that the operator builds, and only recent history is fetched.
    is_large: bool
    # Its patches are posted to mailing lists, which know when they became public.
    has_mailing_lists: bool
    # A broken fix lacks one hunk, even where there are several files to leave out.
    breaks_by_hunk: bool
    # Protected paths that stay as in the base tree, whatever the commit does to them.
    from_base: tuple[str, ...]
    image: Image
    # What `fullbench doctor` installs and runs.
    toolchains: tuple[str, ...]
    self_test: str

    def suits(self, paths: Collection[str]) -> bool: ...

    def classify(self, path: str) -> FileKind: ...

    def parses(self, path: str, content: bytes) -> bool:
        """False if this file, as it stands, would keep the project from building."""

    def declared(self, project: Project) -> Value:
        """Everything that resolving depends on, but the date. It runs none of the project's code."""

    def resolve(self, project: Project) -> Environment:
        """Locks the declared dependencies as of the project's date. Raises BuildFailed."""

    def mended(self, environment: Environment, log: str) -> Environment | None:
        """It, less what its build's log says can no longer be fetched, and with those names in its LEFT_OUT."""

    def harness(self, project: Project, environment: Environment) -> Harness: ...

    def second_tries(self, project: Project, environment: Environment, loss: Loss) -> Iterator[Harness]:
        """Other harnesses that may make good that loss."""

    def runner_settings(self, project: Project) -> Mapping[str, bytes]:
        """Files to hide with the tests, so that the runner's settings are upstream's whatever a patch does."""

    def tests_for(self, project: Project, paths: Sequence[str]) -> list[str]:
        """The test files that are among those paths, read them, or test them."""

    def interface(self, project: Project, code: Sequence[str], tests: Sequence[str]) -> list[str]:
        """What the change introduces and its tests use: names, signatures and exact texts."""
