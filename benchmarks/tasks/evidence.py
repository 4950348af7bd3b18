"""What is known about a valid task's tests, whatever its spec says. A task's grade follows from this and its spec."""

from enum import StrEnum

from fullbench.util.text import has_whole_words
from fullbench.util.values import Value


class Survivor(Value):
    """A wrong fix that the task's tests pass."""

    description: str
    # How it differs from the upstream fix.
    diff: str
    is_flipped_condition: bool = False
    # It has one line made wrong. Otherwise it lacks a whole file's or hunk's change, which may have had no effect.
    has_wrong_line: bool = False


class Strength(Value):
    """How many wrong fixes built and were tried, and those that the tests did not catch."""

    tried: int = 0
    # How many of those had one line made wrong.
    wrong_lines: int = 0
    survivors: tuple[Survivor, ...] = ()

    @property
    def caught(self) -> int:
        return self.tried - len(self.survivors)


class DemandKind(StrEnum):
    NAME = "name"
    PRIVATE_NAME = "private_name"
    WORDING = "wording"


class Demand(Value):
    """A name or a wording that the upstream fix chose freely, and that the tests insist on."""

    kind: DemandKind
    path: str
    # The name, or the whole message.
    text: str
    # What a spec must have, for a solver to know: the name, or the parts of the message that the tests quote.
    phrases: tuple[str, ...]
    # A variant without it was run, and failed. Otherwise the tests only mention it.
    is_confirmed: bool

    def is_given_by(self, statement: str) -> bool:
        text = " ".join(statement.replace("\\", "").split())
        # A short phrase, such as the unit "Go", is a part of many words.
        return all(has_whole_words(text, phrase) if len(phrase) < 4 else phrase in text for phrase in self.phrases)

    @property
    def note(self) -> str:
        """The interface note that gives it."""
        verb = "uses the text" if self.kind == DemandKind.WORDING else "defines"
        return f"`{self.path}` {verb} `{self.text}`"


class Behaviour(Value):
    """Something that fail-to-pass tests check, in the tests' own words. Its texts have passed the leak check."""

    tests: tuple[str, ...]
    # The names of its tests, as words.
    titles: tuple[str, ...]
    description: str = ""
    # A test's source with one or two of its cases, if others stay hidden.
    example: str = ""
    # The key words of its tests' source, for when their names say nothing.
    source_words: tuple[str, ...] = ()


class Evidence(Value):
    """All that validation learns about how fair and how strong a task's tests are."""

    strength: Strength = Strength()
    demands: tuple[Demand, ...] = ()
    behaviours: tuple[Behaviour, ...] = ()
    # Tests that the commit adds or changes, and that were skipped.
    skipped_tests: tuple[str, ...] = ()
    # The whole suite is too slow to run, and the part that is run has no pass-to-pass test.
    lacks_regression_tests: bool = False
    # How long it took to learn this, beyond the checks that make the task valid.
    seconds: float = 0
