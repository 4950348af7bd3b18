"""Reads what a setup.py passes to setup(), as far as that is written out. It runs nothing."""

import ast
from typing import Any

from sandboxes.recipes.python.syntax import parse


def arguments(source: bytes) -> dict[str, Any]:
    names: dict[str, Any] = {}
    found: dict[str, Any] = {}
    for node in ast.walk(parse(source)):
        if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
            names[node.targets[0].id] = _value(node.value, names)
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith("setup"):
            for keyword in node.keywords:
                value = _value(keyword.value, names)
                found |= {keyword.arg: value} if keyword.arg else value if isinstance(value, dict) else {}
    return {name: value for name, value in found.items() if value is not None}


def _value(node: ast.AST | None, names: dict[str, Any]) -> Any:
    match node:
        case ast.Constant(value=str(text)):
            return text
        case ast.Name(id=name):
            return names.get(name)
        case ast.List(elts=items) | ast.Tuple(elts=items) | ast.Set(elts=items):
            return _flat([_value(item.value if isinstance(item, ast.Starred) else item, names) for item in items])
        case ast.BinOp(op=ast.Add(), left=left, right=right):
            sides = [_value(left, names), _value(right, names)]
            return _flat(sides) if any(isinstance(side, list) for side in sides) else None
        case ast.Dict(keys=keys, values=values):
            return {str(_value(key, names)): _value(value, names) for key, value in zip(keys, values, strict=True)}
        case ast.Call(func=ast.Name(id="dict"), keywords=keywords):
            return {str(keyword.arg): _value(keyword.value, names) for keyword in keywords}
    return None


def _flat(values: list[Any]) -> list[str]:
    items = [item for value in values for item in (value if isinstance(value, list) else [value])]
    return list(dict.fromkeys(item for item in items if isinstance(item, str)))
