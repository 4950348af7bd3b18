"""Reads the arguments that a setup.py passes to setup(), without running it."""

import ast
from typing import Any

from sandboxes.recipes.python.syntax import parse


def read_arguments(source: bytes) -> dict[str, Any]:
    """Returns the keyword arguments of setup() that are literals, or variables and sums made of literals."""
    variables: dict[str, Any] = {}
    arguments: dict[str, Any] = {}
    for node in ast.walk(parse(source)):
        if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
            variables[node.targets[0].id] = _evaluate(node.value, variables)
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith("setup"):
            for keyword in node.keywords:
                value = _evaluate(keyword.value, variables)
                if keyword.arg:
                    arguments[keyword.arg] = value
                elif isinstance(value, dict):
                    arguments |= value
    return {name: value for name, value in arguments.items() if value is not None}


def _evaluate(node: ast.AST | None, variables: dict[str, Any]) -> Any:
    """Returns the string, list of strings or dict that an expression stands for, or None for anything else."""
    match node:
        case ast.Constant(value=str(text)):
            return text
        case ast.Name(id=name):
            return variables.get(name)
        case ast.List(elts=items) | ast.Tuple(elts=items) | ast.Set(elts=items):
            unstarred = (item.value if isinstance(item, ast.Starred) else item for item in items)
            return _flatten([_evaluate(item, variables) for item in unstarred])
        case ast.BinOp(op=ast.Add(), left=left, right=right):
            sides = [_evaluate(left, variables), _evaluate(right, variables)]
            return _flatten(sides) if any(isinstance(side, list) for side in sides) else None
        case ast.Dict(keys=keys, values=values):
            pairs = zip(keys, values, strict=True)
            return {str(_evaluate(key, variables)): _evaluate(value, variables) for key, value in pairs}
        case ast.Call(func=ast.Name(id="dict"), keywords=keywords):
            return {str(keyword.arg): _evaluate(keyword.value, variables) for keyword in keywords}
    return None


def _flatten(values: list[Any]) -> list[str]:
    items = [item for value in values for item in (value if isinstance(value, list) else [value])]
    return list(dict.fromkeys(item for item in items if isinstance(item, str)))
