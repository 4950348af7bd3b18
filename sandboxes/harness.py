"""How one tree is built and tested, as plain data. A recipe writes it once; nothing later reads the recipe."""

import operator
import secrets
from collections.abc import Callable, Iterable
from functools import lru_cache
from pathlib import PurePosixPath
from typing import Literal

from pathspec import GitIgnoreSpec
from pydantic import Field

from fullbench.util.values import Value
from sandboxes.images import IMAGES, Image, from_dockerfile
from sandboxes.protocol import Limits


class Environment(Value):
    """The dependencies. Equal environments share one build."""

    image: str
    toolchains: tuple[str, ...]
    # Seen only by builds, so that what they bundle is never in an agent's sight.
    build_toolchains: tuple[str, ...]
    lock: dict[str, str]
    # Installs exactly the lock: what tests need into /opt/env, what only building needs into /opt/builder.
    script: str
    # It makes the image, from the files in the lock. It is left out of the JSON while it is empty.
    dockerfile: str = Field(default="", exclude_if=operator.not_)

    @property
    def image_definition(self) -> Image:
        return from_dockerfile(self.dockerfile, self.lock) if self.dockerfile else IMAGES[self.image]


class Canary(Value):
    """A test that must fail. In each template, NAME stands for a random word, and LIKE for its neighbour's name."""

    file: str
    content: str
    test: str

    def named(self) -> tuple[str, str, bytes]:
        """A new one's name, file and content."""
        name = "".join(secrets.choice("abcdefghijklmnopqrstuvwxyz") for _ in range(12))
        return name, self.file.replace("NAME", name), self.content.replace("NAME", name).encode()

    def hatch(self, beside: str) -> tuple[str, str, bytes, str]:
        """A new one's name, path, content and test id."""
        (name, file, content), neighbour = self.named(), PurePosixPath(beside)
        path = str(neighbour.with_name(file.replace("LIKE", neighbour.name)))
        return name, path, content, f"{path}::{self.test.replace('NAME', name)}"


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


class Harness(Value):
    recipe: str
    recipe_revision: int
    environment: Environment
    variables: dict[str, str]
    files: dict[str, str]
    # Runs offline before the tests. What it puts in /opt/project, and adds to the tree, is kept.
    set_up: str
    # Its result on the base tree is reused unless a patch touches one of these. With "*" it is a build of the whole
    # project, and what it does to the project's own files is tested too.
    set_up_inputs: tuple[str, ...]
    agent_builds: bool
    # Runs the test files listed in /fullbench/selection.json, or all of them for an empty list.
    test: tuple[str, ...]
    # With "ktap" it is a kernel's: `set_up` builds it, `test` boots it, and its console is the report.
    # With "junit" it is a project's own command, which takes no selection, and whose canary may have no file.
    report: Literal["events", "ktap", "junit"]
    canary: Canary
    protected: tuple[str, ...]
    # What running things leaves in a tree, and is no part of a patch.
    litter: tuple[str, ...]
    limits: Limits
    test_seconds: int
    # These are left out of the JSON while they are empty, so that older revisions keep their digests.
    # The file of each KTAP suite, by the suite's name.
    suites: dict[str, str] = Field(default_factory=dict, exclude_if=operator.not_)
    # What an agent is told after the statement.
    advice: str = Field(default="", exclude_if=operator.not_)
    # Globs of new files that are part of a patch even where .gitignore matches them.
    captured: tuple[str, ...] = Field(default=(), exclude_if=operator.not_)
    screening: Screening | None = Field(default=None, exclude_if=operator.not_)


@lru_cache(maxsize=256)
def path_matcher(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    """Patterns are written as in .gitignore."""
    return GitIgnoreSpec.from_lines(patterns).match_file


def literal_patterns(paths: Iterable[str]) -> tuple[str, ...]:
    escapes = str.maketrans({"\n": "?", "\r": "?"} | {char: f"\\{char}" for char in "\\*?[] !#"})
    return tuple(f"/{path.translate(escapes)}" for path in paths)
