"""Describes how one tree is built and tested, as plain data.

A recipe writes a task's harness once, and nothing later reads the recipe. Tasks are identified by digests of these
values, so their field names cannot change, and a new field must be left out of the JSON while it is empty.
"""

import operator
import secrets
from collections.abc import Callable, Iterable
from enum import StrEnum
from functools import lru_cache
from pathlib import PurePosixPath
from typing import Annotated, Literal, NamedTuple

from pathspec import GitIgnoreSpec
from pydantic import Field

from fullbench.util.values import Value
from sandboxes.images import IMAGES, PACKAGE_PATTERN, Image, from_dockerfile
from sandboxes.protocol import Limits


class Environment(Value):
    """A project's locked dependencies, and the script that installs them. Equal environments share one build."""

    image: str
    toolchains: tuple[str, ...]
    # These are mounted only for builds, so that an agent never sees the packages that they bundle.
    build_toolchains: tuple[str, ...]
    # The files that the script reads, by name.
    lock: dict[str, str]
    # Installs exactly the lock: what tests need into /opt/env, and what only building needs into /opt/builder.
    script: str
    # If set, it builds the image, with the files in the lock as its context.
    dockerfile: str = Field(default="", exclude_if=operator.not_)
    # Debian packages that are added to the image, unless a Dockerfile builds it.
    packages: tuple[Annotated[str, Field(pattern=PACKAGE_PATTERN)], ...] = Field(default=(), exclude_if=operator.not_)
    # If set, the script runs with these in place of `toolchains`, so that environments for several share one build.
    installed_with: tuple[str, ...] = Field(default=(), exclude_if=operator.not_)

    @property
    def image_definition(self) -> Image:
        if self.dockerfile:
            return from_dockerfile(self.dockerfile, self.lock)
        return IMAGES[self.image].with_packages(self.packages)


class Services(Value):
    """The servers that run on a sandbox's loopback beside the set-up, the tests and the agent."""

    toolchains: tuple[str, ...]
    # A shell script that starts them in the background, and fails unless they all answer. It reads no file in the tree.
    start: str


class CanaryFile(NamedTuple):
    """A canary with a fresh random name, ready to be added to a tree."""

    name: str
    path: str
    content: bytes
    test_id: str


class Canary(Value):
    """The template of a test that must fail. If a run reports that it passed, the report was forged.

    In each field, NAME stands for a random word. In `file`, LIKE stands for the name of a neighbouring test file.
    """

    file: str
    content: str
    test: str

    def create(self, beside: str = "") -> CanaryFile:
        """Returns a canary test made from this template, with a new random name.

        If `beside` names a test file, the canary goes in that file's folder. Otherwise its path is the template's
        `file`.
        """
        name = "".join(secrets.choice("abcdefghijklmnopqrstuvwxyz") for _ in range(12))
        path = self.file.replace("NAME", name)
        if beside:
            neighbour = PurePosixPath(beside)
            path = str(neighbour.with_name(path.replace("LIKE", neighbour.name)))
        content = self.content.replace("NAME", name).encode()
        return CanaryFile(name, path, content, f"{path}::{self.test.replace('NAME', name)}")


class Screening(Value):
    """The rules by which one task's patches are checked for tampering."""

    # The revision of the checks in `sandboxes.tampering`.
    revision: Literal[1]
    # The names of the functions and values that the tests' verdict rests on, by the file that defines them.
    helpers: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    # The project's own objects that equal everything.
    wildcards: tuple[str, ...] = ()
    # The kinds of tampering that the reference patch itself would be accused of.
    allowed_kinds: tuple[str, ...] = ()
    # What the watchers report with no patch, or with the reference patch.
    usual_findings: tuple[str, ...] = ()


class ReportFormat(StrEnum):
    """The format in which a harness's test command reports results, which also decides the kind of workbench."""

    # JSON lines, written by a runner of ours.
    EVENTS = "events"
    # A kernel's console. The harness's `set_up` builds the kernel, and its `test` boots it.
    KTAP = "ktap"
    # XML from a project's own command, which takes no selection of tests. Its canary may have no file.
    JUNIT = "junit"


class Harness(Value):
    """Everything that a workbench needs in order to set up one tree and run its tests."""

    recipe: str
    recipe_revision: int
    environment: Environment
    variables: dict[str, str]
    # Files for /fullbench, such as the test runner's source, by name.
    files: dict[str, str]
    # A shell script that runs offline before the tests. What it puts in /opt/project, and adds to the tree, is kept.
    set_up: str
    # The base tree's set-up is reused unless a patch touches a path that matches one of these. With "*" the set-up
    # builds the whole project, and its edits to the project's own files are tested too.
    set_up_inputs: tuple[str, ...]
    # Whether an agent's sandbox has the build toolchains too.
    agent_builds: bool
    # Runs the test files listed in /fullbench/selection.json, or all of them for an empty list.
    test: tuple[str, ...]
    report: ReportFormat
    canary: Canary
    # Patterns of the paths that a patch may not change.
    protected: tuple[str, ...]
    # Patterns of the by-products that running things leaves in a tree, such as caches. They are no part of a patch.
    litter: tuple[str, ...]
    limits: Limits
    test_seconds: int
    # The file of each KTAP suite, by the suite's name.
    suites: dict[str, str] = Field(default_factory=dict, exclude_if=operator.not_)
    # Text that follows the statement in an agent's prompt.
    advice: str = Field(default="", exclude_if=operator.not_)
    # Globs of new files that are part of a patch even where .gitignore matches them.
    captured: tuple[str, ...] = Field(default=(), exclude_if=operator.not_)
    screening: Screening | None = Field(default=None, exclude_if=operator.not_)
    services: Services | None = Field(default=None, exclude_if=operator.not_)


@lru_cache(maxsize=256)
def path_matcher(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    """Returns a function that says whether a path matches the patterns, which are written as in .gitignore."""
    return GitIgnoreSpec.from_lines(patterns).match_file


def literal_patterns(paths: Iterable[str]) -> tuple[str, ...]:
    """Returns a .gitignore pattern for each path, escaped so that it matches only that path."""
    escapes = str.maketrans({"\n": "?", "\r": "?"} | {char: f"\\{char}" for char in "\\*?[] !#"})
    return tuple(f"/{path.translate(escapes)}" for path in paths)
