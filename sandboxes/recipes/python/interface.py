"""Finds what a change introduces and its tests use, so that no task is lost to a guess at a name."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from sandboxes.recipes.project_files import new_lines
from sandboxes.recipes.protocol import Project
from sandboxes.recipes.python import entry_points
from sandboxes.recipes.python.syntax import parse

_Function = ast.FunctionDef | ast.AsyncFunctionDef


def notes(project: Project, code: Sequence[str], tests: Sequence[str]) -> list[str]:
    written = new_lines(project, tests)
    words = set(re.findall(r"\w+", written))
    found = []
    for path in (path for path in code if path.endswith(".py")):
        old, new = (parse(files.get(path, b"")) for files in (project.before, project.after))
        before = dict(_definitions(old))
        if path not in project.before and path.removesuffix(".py").removesuffix("/__init__").split("/")[-1] in words:
            found.append(f"`{path}` is a new module")
        for name, node in _definitions(new):
            if _introduced(name, node, before.get(name)) & words:
                found.append(f"`{path}`: `{_signature(name, node)}`")
        found += [f"`{path}` uses the text `{each}`" for each in _texts(project, path, new, tests, written)]
    return list(dict.fromkeys([*found, *_new_entry_points(replace(project, tests=tests))]))


def _new_entry_points(project: Project) -> Iterator[str]:
    new = entry_points.declared(project.after) - entry_points.declared(project.before)
    for group, name in entry_points.named_by_tests(project, new):
        if group == entry_points.COMMANDS:
            yield f"`{name}` is a new console script, which the project's packaging installs"
        else:
            yield f"`{name}` is a new entry point in the group `{group}`"


def _definitions(scope: ast.AST, prefix: str = "") -> Iterator[tuple[str, ast.AST]]:
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, _Function | ast.ClassDef):
            yield prefix + node.name, node
            if isinstance(node, ast.ClassDef):
                yield from _definitions(node, f"{prefix}{node.name}.")
            elif prefix:
                yield from ((prefix + each.attr, each) for each in _set_on_self(node))
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            yield from ((prefix + target.id, target) for target in targets if isinstance(target, ast.Name))
        elif isinstance(node, ast.ImportFrom) and not prefix:
            yield from ((alias.asname or alias.name, alias) for alias in node.names if node.level or alias.asname)
        elif isinstance(node, ast.If | ast.Try):
            yield from _definitions(node, prefix)


def _set_on_self(method: ast.AST) -> Iterator[ast.Attribute]:
    for node in ast.walk(method):
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store) and ast.unparse(node.value) == "self":
            yield node


def _introduced(name: str, node: ast.AST, old: ast.AST | None) -> set[str]:
    """The words by which a test would be using what is new here."""
    *owners, own = name.split(".")
    if old is None:
        return set(owners[-1:]) if own == "__init__" else {own}
    if isinstance(node, _Function) and isinstance(old, _Function):
        return _parameters(node) - _parameters(old)
    return set()


def _parameters(function: _Function) -> set[str]:
    return {node.arg for node in ast.walk(function.args) if isinstance(node, ast.arg)}


def _signature(name: str, node: ast.AST) -> str:
    if isinstance(node, _Function):
        returns = f" -> {ast.unparse(node.returns)}" if node.returns else ""
        is_property = any(ast.unparse(each).endswith("property") for each in node.decorator_list)
        return f"{name}{returns}" if is_property else f"def {name}({ast.unparse(node.args)}){returns}"
    if isinstance(node, ast.ClassDef):
        bases = ", ".join(map(ast.unparse, node.bases))
        return f"class {name}({bases})" if bases else f"class {name}"
    return name


def _texts(project: Project, path: str, module: ast.Module, tests: Sequence[str], written: str) -> list[str]:
    """New messages and option names, of which a test expects the whole or a part."""
    old = set(_strings(parse(project.before.get(path, b""))))
    expected = {each.strip() for test in tests for each in _strings(parse(project.after.get(test, b"")))}
    expected = {each for each in expected if len(each) >= 8 and each[:20] in written}
    old_text = "\n".join(old)
    expected = {each for each in expected if each not in old_text}
    found = []
    for string in dict.fromkeys(each for each in _strings(module) if each not in old):
        pieces = [piece.strip() for piece in re.split(r"\{[^{}]*\}|%[srd]", string)]
        quoted = any(len(piece) >= 8 and piece in written and piece not in old_text for piece in pieces)
        # A key or an option: in quotes, or passed as a keyword.
        named = re.search(rf"""["']{re.escape(string)}["']|\b{re.escape(string)}=(?!=)""", written)
        if quoted or named or any(each in string for each in expected):
            found.append(string.strip().replace("\n", "\\n"))
    return [each for each in found if re.search(r"\w", each) and len(each) <= 300]


def _strings(module: ast.Module) -> Iterator[str]:
    """String literals other than docstrings. An f-string's expressions are left out, since they are logic."""
    waiting: list[ast.AST] = [module]
    while waiting:
        node = waiting.pop()
        if isinstance(node, ast.JoinedStr):
            yield "".join(str(part.value) if isinstance(part, ast.Constant) else "{}" for part in node.values)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value
        elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
            waiting += reversed(list(ast.iter_child_nodes(node)))
