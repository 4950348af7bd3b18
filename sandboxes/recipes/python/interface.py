"""Writes the interface notes of a Python commit, so that no agent fails a task by guessing a name wrong."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from sandboxes.recipes.project_files import new_lines
from sandboxes.recipes.protocol import Project
from sandboxes.recipes.python import entry_points, rust_interface
from sandboxes.recipes.python.syntax import parse

_Function = ast.FunctionDef | ast.AsyncFunctionDef
# A shorter text may be in both the code and a test by chance.
_MIN_TEXT_LENGTH = 8
_MAX_TEXT_LENGTH = 300


def write_notes(project: Project, code: Sequence[str], tests: Sequence[str]) -> list[str]:
    """Returns a Python commit's interface notes, as lines of Markdown.

    There is a note for each module, name, signature, string and entry point that the commit adds and the `tests`
    use.
    """
    new_test_code = new_lines(project, tests)
    test_words = set(re.findall(r"\w+", new_test_code))
    notes: list[str] = []
    for path in code:
        if path.endswith(".rs"):
            notes += rust_interface.write_notes(project, path, test_words)
        if not path.endswith(".py"):
            continue
        module_name = path.removesuffix(".py").removesuffix("/__init__").split("/")[-1]
        if path not in project.before and module_name in test_words:
            notes.append(f"`{path}` is a new module")
        old_module = parse(project.before.get(path, b""))
        new_module = parse(project.after.get(path, b""))
        old_definitions = dict(_definitions(old_module))
        for name, node in _definitions(new_module):
            owner = name.partition(".")[0]
            if owner.startswith("_") and owner not in old_definitions and owner not in test_words:
                # The tests do not know this new private class, so its members share names with theirs only by chance.
                continue
            if _new_words(name, node, old_definitions.get(name)) & test_words:
                notes.append(f"`{path}`: `{_signature(name, node)}`")
        for text in _expected_texts(project, old_module, new_module, tests, new_test_code):
            notes.append(f"`{path}` uses the text `{text}`")
    notes += _entry_point_notes(replace(project, tests=tests))
    return list(dict.fromkeys(notes))


def _entry_point_notes(project: Project) -> Iterator[str]:
    added = entry_points.read_entry_points(project.after) - entry_points.read_entry_points(project.before)
    for group, name in entry_points.mentioned_by_tests(project, added):
        if group == entry_points.CONSOLE_SCRIPTS:
            yield f"`{name}` is a new console script, which the project's packaging installs"
        else:
            yield f"`{name}` is a new entry point in the group `{group}`"


def _definitions(scope: ast.AST, prefix: str = "") -> Iterator[tuple[str, ast.AST]]:
    """Yields the dotted name and node of each function, class, attribute, variable and re-export in a scope."""
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, _Function | ast.ClassDef):
            yield prefix + node.name, node
            if isinstance(node, ast.ClassDef):
                yield from _definitions(node, f"{prefix}{node.name}.")
            elif prefix:
                yield from ((prefix + attribute.attr, attribute) for attribute in _instance_attributes(node))
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            yield from ((prefix + target.id, target) for target in targets if isinstance(target, ast.Name))
        elif isinstance(node, ast.ImportFrom) and not prefix:
            yield from ((alias.asname or alias.name, alias) for alias in node.names if node.level or alias.asname)
        elif isinstance(node, ast.If | ast.Try):
            yield from _definitions(node, prefix)


def _instance_attributes(method: ast.AST) -> Iterator[ast.Attribute]:
    for node in ast.walk(method):
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store) and ast.unparse(node.value) == "self":
            yield node


def _new_words(dotted_name: str, node: ast.AST, old_node: ast.AST | None) -> set[str]:
    """Returns the names to look for in tests, to tell whether they use what a commit added to a Python definition.

    For a new definition this is its name, or the class's name for `__init__`. For an existing function it is the names
    of the new parameters. `old_node` is the definition before the commit, or None if it is new.
    """
    *classes, name = dotted_name.split(".")
    if old_node is None:
        return set(classes[-1:]) if name == "__init__" else {name}
    if isinstance(node, _Function) and isinstance(old_node, _Function):
        return _parameters(node) - _parameters(old_node)
    return set()


def _parameters(function: _Function) -> set[str]:
    return {node.arg for node in ast.walk(function.args) if isinstance(node, ast.arg)}


def _signature(name: str, node: ast.AST) -> str:
    if isinstance(node, _Function):
        returns = f" -> {ast.unparse(node.returns)}" if node.returns else ""
        is_property = any(ast.unparse(decorator).endswith("property") for decorator in node.decorator_list)
        return f"{name}{returns}" if is_property else f"def {name}({ast.unparse(node.args)}){returns}"
    if isinstance(node, ast.ClassDef):
        bases = ", ".join(map(ast.unparse, node.bases))
        return f"class {name}({bases})" if bases else f"class {name}"
    return name


def _expected_texts(
    project: Project, old_module: ast.Module, new_module: ast.Module, tests: Sequence[str], new_test_code: str
) -> list[str]:
    """Returns the string literals that a commit adds to a module and that the tests quote, in whole or in part.

    Error messages and option names are typical examples.
    """
    old_strings = set(_strings(old_module))
    old_text = "\n".join(old_strings)
    test_strings = {string.strip() for test in tests for string in _strings(parse(project.after.get(test, b"")))}
    expected_parts = {
        string
        for string in test_strings
        if len(string) >= _MIN_TEXT_LENGTH and string[:20] in new_test_code and string not in old_text
    }
    texts = []
    for string in dict.fromkeys(_strings(new_module)):
        if string in old_strings:
            continue
        pieces = [piece.strip() for piece in re.split(r"\{[^{}]*\}|%[srd]", string)]
        is_quoted = any(
            len(piece) >= _MIN_TEXT_LENGTH and piece in new_test_code and piece not in old_text for piece in pieces
        )
        # A key or an option is in quotes, or is passed as a keyword.
        is_key = re.search(rf"""["']{re.escape(string)}["']|\b{re.escape(string)}=(?!=)""", new_test_code)
        if is_quoted or is_key or any(part in string for part in expected_parts):
            texts.append(string.strip().replace("\n", "\\n"))
    return [text for text in texts if re.search(r"\w", text) and len(text) <= _MAX_TEXT_LENGTH]


def _strings(module: ast.Module) -> Iterator[str]:
    """Yields a module's string literals other than docstrings. An f-string's expressions, being logic, become `{}`."""
    stack: list[ast.AST] = [module]
    while stack:
        node = stack.pop()
        if isinstance(node, ast.JoinedStr):
            yield "".join(str(part.value) if isinstance(part, ast.Constant) else "{}" for part in node.values)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value
        elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
            stack += reversed(list(ast.iter_child_nodes(node)))
