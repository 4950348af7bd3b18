"""Finds the settings that would make a Kconfig condition hold, starting from a configuration. It does no I/O."""

import operator
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from sandboxes.recipes.kernel.conditions import COMPARISONS, Condition, parse
from sandboxes.recipes.kernel.kconfig import Symbol

Settings = dict[str, str]

_ORDERINGS: dict[str, Callable[[int, int], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


@dataclass(frozen=True)
class Blocked:
    """The result for a condition that no settings can make hold."""

    # What stands in the way, such as `X86` or `!UML`.
    by: str


Solution = Settings | Blocked


class Solver:
    """A search for the kernel settings that make a Kconfig condition true. Symbols are on or off, never modules.

    `values` is the current configuration. The symbols in `rejected` are never set directly.
    """

    def __init__(
        self, symbols: Mapping[str, Symbol], values: Mapping[str, str], rejected: Collection[str] = ()
    ) -> None:
        self._symbols = symbols
        self._values = values
        self._rejected = rejected
        self._solved: dict[tuple[str, bool], Solution] = {}

    def solve(self, condition: str) -> Solution:
        """Returns the kernel settings to add so that a Kconfig condition holds, or `Blocked` if none can be found.

        The result is an empty dict if the condition holds already.
        """
        try:
            return self._require(parse(condition), True)
        except RecursionError:
            return Blocked("a chain of symbols too long to follow")

    def _require(self, condition: Condition, wanted: bool) -> Solution:
        """Returns the kernel settings to add so that a Kconfig condition has the `wanted` truth value, or `Blocked`."""
        token, operands = condition.token, condition.operands
        if not operands:
            if (token, wanted) not in self._solved:
                # This entry breaks cycles: a symbol cannot be reached by way of itself.
                self._solved[token, wanted] = Blocked(token if wanted else f"!{token}")
                self._solved[token, wanted] = self._turn_on(token) if wanted else self._turn_off(token)
            return self._solved[token, wanted]
        if token == "!":
            return self._require(operands[0], not wanted)
        if token in COMPARISONS:
            return self._require_comparison(token, operands[0].token, operands[1].token, wanted)
        solutions = (self._require(operand, wanted) for operand in operands)
        needs_all = (token == "&&") == wanted
        return _combine(solutions) if needs_all else self._cheapest(solutions)

    def _turn_on(self, name: str) -> Solution:
        if self._value(name) == "y":
            return {}
        symbol = self._symbols.get(name, Symbol())
        prompts = [] if name in self._rejected else symbol.prompts
        direct = self._cheapest(_combine([self._require(parse(prompt), True), {name: "y"}]) for prompt in prompts)
        if isinstance(direct, dict):
            return direct
        # The symbol is off, so a default or a selector that needs no setting has evidently not worked.
        solutions = (self._require(parse(condition), True) for condition in (*symbol.defaults, *symbol.selectors))
        indirect = self._cheapest(solution for solution in solutions if solution != {})
        if isinstance(indirect, dict):
            return indirect
        return direct if prompts else Blocked(name)

    def _turn_off(self, name: str) -> Solution:
        if self._value(name) != "y":
            return {}
        can_be_set = name not in self._rejected and self._symbols.get(name, Symbol()).prompts
        return {name: "n"} if can_be_set else Blocked(f"!{name}")

    def _require_comparison(self, sign: str, left: str, right: str, wanted: bool) -> Solution:
        """Returns the settings under which a Kconfig comparison has the `wanted` truth value, or Blocked.

        Settings are proposed only for a symbol that is compared with `y` or `n`. Any other comparison is Blocked unless
        it already has the wanted value.
        """
        constant = right.strip("\"'")
        if sign in ("=", "!=") and constant in ("y", "n"):
            means_on = (sign == "=") == (constant == "y")
            return self._require(Condition(left), means_on == wanted)
        if sign in _ORDERINGS:
            holds = False
            with suppress(ValueError):
                holds = _ORDERINGS[sign](int(self._value(left), 0), int(self._value(right), 0))
        else:
            holds = (self._value(left) == self._value(right)) == (sign == "=")
        return {} if holds == wanted else Blocked(f"{'' if wanted else 'not '}{left} {sign} {right}")

    def _value(self, token: str) -> str:
        """Returns a Kconfig symbol's current value, or `n` if it is unset. Any other token is returned unquoted."""
        return self._values.get(token, "n" if token in self._symbols else token).strip("\"'")

    def _cheapest(self, solutions: Iterable[Solution]) -> Solution:
        """Returns the solution that adds the least to the kernel, judged by the symbols that it sets and selects.

        If every solution is Blocked, the first is returned.
        """
        tried = []
        for solution in solutions:
            if solution == {}:
                return solution
            tried.append(solution)
        possible = [solution for solution in tried if isinstance(solution, dict)]
        if not possible:
            return tried[0] if tried else Blocked("n")
        return min(possible, key=lambda settings: sum(3 + self._symbols[name].selects for name in settings))


def _combine(solutions: Iterable[Solution]) -> Solution:
    settings: Settings = {}
    for solution in solutions:
        if isinstance(solution, Blocked):
            return solution
        for name, value in solution.items():
            if settings.setdefault(name, value) != value:
                return Blocked(f"{name} both on and off")
    return settings
