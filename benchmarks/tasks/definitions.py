"""A task as immutable data. Grading reads nothing else."""

from typing import Literal

from fullbench.host.git import Change
from fullbench.util.values import Value
from sandboxes.harness import Harness


class Blueprint(Value):
    """What validation proves. Files are named by their git ids."""

    format: Literal[1] = 1
    base_tree: str
    hidden: tuple[Change, ...]
    reference: tuple[Change, ...]
    harness: Harness
    # The test files that are run, and the tests among them that decide.
    selection: tuple[str, ...] = ()
    fail_to_pass: tuple[str, ...] = ()
    pass_to_pass: tuple[str, ...] = ()


class Definition(Value):
    """A task revision. Its digest is the SHA-256 of this, in canonical form."""

    statement: str
    blueprint: Blueprint
