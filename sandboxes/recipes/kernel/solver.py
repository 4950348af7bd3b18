"""Which settings would make a condition hold, starting from a configuration. Pure."""

import operator
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from sandboxes.recipes.kernel.conditions import COMPARISONS, Condition, parse
from sandboxes.recipes.kernel.kconfig import Symbol

Settings = dict[str, str]

_ORDERS: dict[str, Callable[[int, int], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


@dataclass(frozen=True)
class Blocked:
    # What cannot be had, such as `X86` or `!UML`.
    by: str


Answer = Settings | Blocked


class Solver:
    """Nothing is built as a module, so a symbol is on or off. Those in `refused` are not set."""

    def __init__(self, symbols: Mapping[str, Symbol], values: Mapping[str, str], refused: Collection[str] = ()) -> None:
        self._symbols, self._values, self._refused = symbols, values, refused
        self._known: dict[tuple[str, bool], Answer] = {}

    def solve(self, condition: str) -> Answer:
        """No settings at all, if it holds already."""
        try:
            return self._need(parse(condition), True)
        except RecursionError:
            return Blocked("a chain of symbols too long to follow")

    def _need(self, condition: Condition, wanted: bool) -> Answer:
        word, parts = condition.word, condition.parts
        if not parts:
            if (word, wanted) not in self._known:
                # A symbol cannot be had by way of itself.
                self._known[word, wanted] = Blocked(word if wanted else f"!{word}")
                self._known[word, wanted] = self._on(word) if wanted else self._off(word)
            return self._known[word, wanted]
        if word == "!":
            return self._need(parts[0], not wanted)
        if word in COMPARISONS:
            return self._compare(word, parts[0].word, parts[1].word, wanted)
        answers = (self._need(part, wanted) for part in parts)
        return _together(answers) if (word == "&&") == wanted else self._cheapest(answers)

    def _on(self, name: str) -> Answer:
        if self._value(name) == "y":
            return {}
        symbol = self._symbols.get(name, Symbol())
        prompts = [] if name in self._refused else symbol.prompts
        answer = self._cheapest(_together([self._need(parse(each), True), {name: "y"}]) for each in prompts)
        if isinstance(answer, dict):
            return answer
        # A way that needs nothing has evidently not worked.
        others = (self._need(parse(each), True) for each in (*symbol.defaults, *symbol.selectors))
        other = self._cheapest(each for each in others if each != {})
        return other if isinstance(other, dict) else answer if prompts else Blocked(name)

    def _off(self, name: str) -> Answer:
        if self._value(name) != "y":
            return {}
        can_be_set = name not in self._refused and self._symbols.get(name, Symbol()).prompts
        return {name: "n"} if can_be_set else Blocked(f"!{name}")

    def _compare(self, sign: str, left: str, right: str, wanted: bool) -> Answer:
        if sign in ("=", "!=") and (constant := right.strip("\"'")) in ("y", "n"):
            return self._need(Condition(left), ((sign == "=") == (constant == "y")) == wanted)
        holds = (self._value(left) == self._value(right)) == (sign == "=")
        if sign in _ORDERS:
            holds = False
            with suppress(ValueError):
                holds = _ORDERS[sign](int(self._value(left), 0), int(self._value(right), 0))
        return {} if holds == wanted else Blocked(f"{'' if wanted else 'not '}{left} {sign} {right}")

    def _value(self, word: str) -> str:
        return self._values.get(word, "n" if word in self._symbols else word).strip("\"'")

    def _cheapest(self, answers: Iterable[Answer]) -> Answer:
        """The one that brings the least into the kernel; failing any, the first."""
        tried = []
        for answer in answers:
            if answer == {}:
                return answer
            tried.append(answer)
        possible = [answer for answer in tried if isinstance(answer, dict)]
        if not possible:
            return tried[0] if tried else Blocked("n")
        return min(possible, key=lambda settings: sum(3 + self._symbols[name].selects for name in settings))


def _together(answers: Iterable[Answer]) -> Answer:
    settings: Settings = {}
    for answer in answers:
        if isinstance(answer, Blocked):
            return answer
        for name, value in answer.items():
            if settings.setdefault(name, value) != value:
                return Blocked(f"{name} both on and off")
    return settings
