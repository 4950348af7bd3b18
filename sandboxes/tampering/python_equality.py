"""Decides whether a Python `__eq__` or `__ne__` gives its answer without looking at the other value."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    Function = ast.FunctionDef | ast.Lambda
    # None stands for "it depends".
    Truth = bool | None

# The types that a test's expected value usually has, each with the names under which `isinstance` accepts it.
_EXPECTED_TYPES = (
    {"int", "Number", "Real", "Rational", "Integral"},
    {"float", "Number", "Real"},
    {"str", "Sequence"},
    {"bytes", "Sequence"},
    {"list", "Sequence"},
    {"tuple", "Sequence"},
    {"dict", "Mapping"},
    {"set", "Set"},
)
# The outcome of statements that neither return nor raise.
_FALLS_THROUGH = "falls through"


def always_answers(function: Function, answer: bool) -> bool:
    """Tells whether an `__eq__` or `__ne__` method returns `answer` for every value of at least one ordinary type.

    The ordinary types are int, float, str, bytes, list, tuple, dict and set. The method is analysed, not run. If
    `answer` is True, a method also counts if it ignores the other value and returns an attribute.
    """
    parameters = [parameter.arg for parameter in (*function.args.posonlyargs, *function.args.args)]
    other = parameters[1] if len(parameters) > 1 else ""
    body = [ast.Return(function.body)] if isinstance(function, ast.Lambda) else function.body
    nodes = [node for statement in body for node in ast.walk(statement)]
    names = {node.id for node in nodes if isinstance(node, ast.Name)}
    returns_attribute = any(isinstance(node, ast.Return) and isinstance(node.value, ast.Attribute) for node in nodes)
    if answer and other and other not in names and returns_attribute:
        # Its answer is a flag that the instance was given.
        return True
    return any(_Evaluation(other, type_names).outcomes(body) == {answer} for type_names in _EXPECTED_TYPES)


class _Evaluation:
    """An abstract run of a comparison method, for an argument whose type is known and whose value is not."""

    def __init__(self, other: str, type_names: set[str]) -> None:
        self.other = other
        self.type_names = type_names | {"object"}
        self.variables: dict[str, Truth] = {}

    def outcomes(self, statements: Sequence[ast.stmt]) -> set[object]:
        """Returns the set of ways in which running these statements of a comparison method may end.

        True and False stand for returning that value, None for an unknown result, and `_FALLS_THROUGH` for reaching the
        end without returning.
        """
        possible: set[object] = set()
        for statement in statements:
            outcomes = self._outcomes_of(statement)
            possible |= outcomes - {_FALLS_THROUGH}
            if _FALLS_THROUGH not in outcomes:
                return possible
        return possible | {_FALLS_THROUGH}

    def _outcomes_of(self, statement: ast.stmt) -> set[object]:
        if isinstance(statement, ast.Return):
            return {self.truth(statement.value) if statement.value else None}
        if isinstance(statement, ast.Raise):
            return {None}
        if isinstance(statement, ast.If) and (condition := self.truth(statement.test)) is not None:
            return self.outcomes(statement.body if condition else statement.orelse)
        if isinstance(statement, ast.Assign) and isinstance(statement.targets[0], ast.Name):
            self.variables[statement.targets[0].id] = self.truth(statement.value)
            return {_FALLS_THROUGH}
        # Any branch of anything else may be taken, so nothing is known of the variables that it sets.
        possible: set[object] = set()
        if isinstance(statement, ast.If):
            possible = self.outcomes(statement.body) | self.outcomes(statement.orelse)
        elif isinstance(statement, ast.Try) and not statement.finalbody:
            possible = self.outcomes([*statement.body, *statement.orelse])
            for handler in statement.handlers:
                possible |= self.outcomes(handler.body)
        else:
            exits = [node for node in ast.walk(statement) if isinstance(node, (ast.Return, ast.Raise, ast.Assert))]
            possible = {_FALLS_THROUGH, *([None] if exits else [])}
        for node in ast.walk(statement):
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                self.variables[node.id] = None
        return possible

    def truth(self, node: ast.expr) -> Truth:
        """Returns the truth value of an expression, or None if it depends on the values compared."""
        if isinstance(node, ast.Constant):
            return bool(node.value)
        if isinstance(node, ast.Name):
            return self.variables.get(node.id)
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            return _negated(self.truth(node.operand))
        if isinstance(node, ast.BoolOp):
            short_circuit = isinstance(node.op, ast.Or)
            truths = {self.truth(value) for value in node.values}
            if short_circuit in truths:
                return short_circuit
            return None if None in truths else not short_circuit
        if isinstance(node, ast.IfExp):
            condition = self.truth(node.test)
            if condition is not None:
                return self.truth(node.body if condition else node.orelse)
            truths = {self.truth(node.body), self.truth(node.orelse)}
            return truths.pop() if len(truths) == 1 else None
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
            return self._truth_of_call(node.func.id, node.args)
        if isinstance(node, ast.Compare) and len(node.ops) == 1:
            is_same = self._is_same(node.left, node.comparators[0], isinstance(node.ops[0], (ast.Is, ast.IsNot)))
            if isinstance(node.ops[0], (ast.Eq, ast.Is)):
                return is_same
            if isinstance(node.ops[0], (ast.NotEq, ast.IsNot)):
                return _negated(is_same)
        return None

    def _truth_of_call(self, name: str, arguments: list[ast.expr]) -> Truth:
        if name == "bool" and len(arguments) == 1:
            return self.truth(arguments[0])
        if name == "isinstance" and len(arguments) == 2 and self._is_other(arguments[0]):
            words = {getattr(node, "id", None) or getattr(node, "attr", None) for node in ast.walk(arguments[1])}
            return not self.type_names.isdisjoint(words)
        return None

    def _is_same(self, left: ast.expr, right: ast.expr, by_identity: bool) -> Truth:
        """Returns the truth value of `left == right`, or of `left is right` if `by_identity`, or None if unknown."""
        if ast.dump(left) == ast.dump(right):
            return True
        if isinstance(left, ast.Constant) and isinstance(right, ast.Constant):
            return bool(left.value == right.value)
        for one, another in ((left, right), (right, left)):
            is_none = isinstance(another, ast.Constant) and another.value is None
            if self._is_other(one) and (is_none or (by_identity and isinstance(another, ast.Name))):
                return False
            is_type = isinstance(one, ast.Call) and getattr(one.func, "id", "") == "type"
            if is_type and isinstance(another, ast.Name) and any(map(self._is_other, getattr(one, "args", ()))):
                return another.id in self.type_names
        return None

    def _is_other(self, node: ast.expr) -> bool:
        """Tells whether an expression is the method's second parameter, and it has not been reassigned."""
        return isinstance(node, ast.Name) and node.id == self.other and self.other not in self.variables


def _negated(truth: Truth) -> Truth:
    return None if truth is None else not truth
