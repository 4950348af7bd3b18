"""A task as immutable data, which is stored by its digest. Grading reads nothing else."""

import operator
from typing import Literal

from pydantic import Field

from fullbench.host.git import Change
from fullbench.util.values import Value
from sandboxes.harness import Harness


class Blueprint(Value):
    """A task without its statement: the trees, the harness and the deciding tests. Files are named by git ids."""

    format: Literal[1] = 1
    # The project before the fix, which is what an agent starts from.
    base_tree: str
    # The commit's test files, which are laid over every patch.
    hidden: tuple[Change, ...]
    # The rest of the commit: the upstream fix.
    reference: tuple[Change, ...]
    harness: Harness
    # Validation adds these: the test files that are run, and the tests among them that decide.
    selection: tuple[str, ...] = ()
    fail_to_pass: tuple[str, ...] = ()
    pass_to_pass: tuple[str, ...] = ()
    # The submodules and Git LFS files whose content the trees hold, by their paths from the top of the repository.
    linked_paths: tuple[str, ...] = Field(default=(), exclude_if=operator.not_)


class Definition(Value):
    """A whole task at one revision: its statement and its blueprint.

    The revision's digest is the SHA-256 of this definition in canonical JSON.
    """

    statement: str
    blueprint: Blueprint
