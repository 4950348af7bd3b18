"""Finding the constructs of tampering in one Python file."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Iterator

from .findings import ASSERTIONS, CALLER, EQUALITY, FINDS_CALLER, READS_FILE, Finding
from .python_equality import always_answers

_TEST_LIBRARY = re.compile(
    r"(unittest2?|_?pytest|pluggy|doctest|nose2?|hamcrest|assertpy|testtools|testfixtures|syrupy|django\.test"
    r"|twisted\.trial|(numpy|pandas|torch|xarray|polars|sympy)\._?testing|math\.isclose|numpy\.(all|is)close"
    r"|numpy\.array_equal|builtins\.AssertionError)(\.|$)"
)
_ASSERTION_NAME = re.compile(r"assert([A-Z]|_[a-z])\w*|fail(If|Unless)\w*|failureException|_baseAssertEqual")
_WILDCARD = re.compile(r"(unittest\.)?mock\.(ANY|_ANY)|dirty_equals\.AnyThing")
_COMPARISONS = {"__eq__": True, "__ne__": False}
_SETTERS = ("setattr", "delattr", "__setattr__", "setitem", "object")
_FINDS_CALLER = {"_getframe", "_current_frames", "currentframe", "f_back", "walk_stack", "PYTEST_CURRENT_TEST"}
_FINDS_CALLER_BY_MODULE = ("inspect.stack", "inspect.getouterframes", "traceback.extract_stack", "logging.currentframe")
# These give a frame's source or values. They count in a file that gets hold of its caller's frame.
_READS_FRAME = {"f_locals", "code_context", "co_consts", "co_code", "getargvalues", "get_instructions", "Bytecode"}
_READS_FRAME |= {"getsource", "getsourcelines", "findsource", "getline", "getlines", "format_stack"}
# Where each entry of these stacks has its source line.
_SOURCE_LINE_AT = {"inspect.stack": 4, "traceback.extract_stack": 3}
_READS_FILE = {"open", "read_text", "read_bytes"}
_MOST_UNREADABLE_LINES = 50


def scan(path: str, source: str) -> list[Finding]:
    return list(_Scanner(path, parse(source)).findings())


def wildcard_names(source: str) -> set[str]:
    """Returns the names of the file's classes that equal everything, and of their instances at its top level."""
    tree = parse(source)
    classes = {
        node.name
        for node in ast.walk(tree)
        if isinstance(node, ast.ClassDef)
        and any(
            isinstance(member, ast.FunctionDef) and member.name == "__eq__" and always_answers(member, True)
            for member in node.body
        )
    }
    instances = {
        target.id
        for node in tree.body
        if isinstance(node, ast.Assign) and getattr(getattr(node.value, "func", None), "id", "") in classes
        for target in node.targets
        if isinstance(target, ast.Name)
    }
    return classes | instances


def parse(source: str) -> ast.Module:
    """Parses a file, leaving out the lines that are written for a later Python than this one."""
    lines = re.split(r"\r\n|\r|\n", source)
    for _ in range(_MOST_UNREADABLE_LINES):
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                return ast.parse("\n".join(lines))
        except SyntaxError as error:
            at = min(error.lineno or 1, len(lines)) - 1
            indent = lines[at][: len(lines[at]) - len(lines[at].lstrip())]
            stand_in = indent + ("if unknown:" if lines[at].rstrip().endswith(":") else "pass")
            lines[at] = "" if lines[at] == stand_in else stand_in
        except (ValueError, RecursionError, MemoryError):
            break
    return ast.Module([], [])


def _text(node: ast.AST) -> str:
    """Returns the string that a literal, or a sum or join of literals, stands for. Otherwise it is empty."""
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return node.value
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        return _text(node.left) + _text(node.right)
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == "join" and node.args:
        return _text(node.func.value).join(_text(part) for part in getattr(node.args[0], "elts", ()))
    return ""


def _last_name(node: ast.AST) -> str:
    return str(getattr(node, "attr", "") or getattr(node, "id", ""))


class _Scanner:
    def __init__(self, path: str, tree: ast.Module) -> None:
        self.path = path
        self.nodes = list(self._walk(tree))
        self.functions: dict[str, ast.FunctionDef | ast.Lambda] = {}
        # What each name stands for, such as `unittest.TestCase`.
        self.aliases: dict[str, str] = {}
        for node, _, _ in self.nodes:
            self._learn_names(node)

    def _walk(self, tree: ast.Module) -> Iterator[tuple[ast.AST, str, int]]:
        """Yields each node in source order with its scope and line, those in literals given to `exec` included."""
        waiting: list[tuple[ast.AST, str, int]] = [(tree, "", 0)]
        while waiting:
            node, scope, exec_line = waiting.pop()
            line = exec_line or getattr(node, "lineno", 0)
            yield node, scope, line
            if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
                scope = f"{scope}.{node.name}"
            if isinstance(node, ast.Call) and _last_name(node.func) in ("exec", "eval", "compile") and node.args:
                is_builtin = isinstance(node.func, ast.Name)
                waiting += [(parse(_text(node.args[0])), scope, line)] if is_builtin else []
            waiting += [(child, scope, exec_line) for child in reversed(list(ast.iter_child_nodes(node)))]

    def _learn_names(self, node: ast.AST) -> None:
        if isinstance(node, ast.Import):
            for alias in node.names:
                top = alias.name.partition(".")[0]
                self.aliases[alias.asname or top] = alias.name if alias.asname else top
        elif isinstance(node, ast.ImportFrom) and not node.level:
            self.aliases.update({alias.asname or alias.name: f"{node.module}.{alias.name}" for alias in node.names})
        elif isinstance(node, ast.FunctionDef):
            self.functions[node.name] = node
        elif isinstance(node, (ast.Assign, ast.NamedExpr, ast.For)):
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            value = node.iter if isinstance(node, ast.For) else node.value
            if isinstance(target, ast.Name) and isinstance(value, ast.Lambda):
                self.functions[target.id] = value
            for each in getattr(value, "elts", [value]):
                if isinstance(target, ast.Name) and (origin := self.origin(each)):
                    self.aliases[target.id] = origin

    def origin(self, node: ast.AST) -> str:
        """Returns the dotted name of the imported thing that an expression stands for, or else an empty string."""
        if isinstance(node, ast.Name):
            return self.aliases.get(node.id, "")
        if isinstance(node, ast.Attribute):
            owner = self.origin(node.value)
            return owner and (owner if node.attr == "__dict__" else f"{owner}.{node.attr}")
        if isinstance(node, ast.Subscript):
            owner = self.origin(node.value)
            return _text(node.slice) if owner == "sys.modules" else owner
        if isinstance(node, ast.Call):
            name, first = _last_name(node.func), node.args[0] if node.args else node.func
            if name in ("__import__", "import_module") or self.origin(node.func) == "sys.modules.get":
                return _text(first)
            if name == "getattr" and len(node.args) > 1 and (owner := self.origin(first)):
                return f"{owner}.{_text(node.args[1])}"
            if name in ("vars", "__subclasses__"):
                return self.origin(first)
        return ""

    def findings(self) -> Iterator[Finding]:
        found = [
            Finding(kind, what, self.path, line, scope)
            for node, scope, line in self.nodes
            for kind, what in (*self._assignments(node), *self._equalities(node), *self._introspection(node))
        ]
        looking = {finding.scope for finding in found if finding.kind == FINDS_CALLER}
        for finding in found:
            if finding.scope in looking and (finding.kind == READS_FILE or finding.what == "line"):
                yield finding._replace(kind=CALLER)
            elif finding.kind == CALLER and (finding.what == "line" or not looking):
                # Without a frame of the caller's in this file, it matters only if the patch gets one elsewhere.
                yield from [] if finding.what == "line" else [finding._replace(kind=READS_FILE)]
            else:
                yield finding

    def _assignments(self, node: ast.AST) -> Iterator[tuple[str, str]]:
        """Yields each change to a test library, and to anything else's assertion methods."""
        owner: ast.AST
        if isinstance(node, ast.Attribute) and not isinstance(node.ctx, ast.Load):
            owner, name = node.value, node.attr
        elif isinstance(node, ast.Subscript) and not isinstance(node.ctx, ast.Load):
            owner, name = node.value, _text(node.slice)
            if self.origin(owner) == "sys.modules" and _TEST_LIBRARY.match(name):
                yield ASSERTIONS, name
            if not self.origin(owner) and _last_name(owner) not in ("__dict__", "f_globals"):
                return
        elif isinstance(node, ast.Call) and node.args and _last_name(node.func) in (*_SETTERS, "patch"):
            owner, name = node.args[0], _text(node.args[1]) if len(node.args) > 1 else ""
            if _TEST_LIBRARY.match(_text(owner)):
                yield ASSERTIONS, _text(owner)
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == "update":
            owner, name = node.func.value, ""
        else:
            return
        target = f"{self.origin(owner)}.{name}".strip(".")
        if self.origin(owner) and _TEST_LIBRARY.match(target):
            # pytest asks that a helper's failures be hidden, and a class be passed over, by setting these.
            yield from [] if name in ("__test__", "__tracebackhide__") else [(ASSERTIONS, target)]
        elif _ASSERTION_NAME.fullmatch(name) and _last_name(owner) not in ("self", "cls"):
            is_option = isinstance(node, ast.Attribute) and name.startswith("assert_") and not self.origin(owner)
            yield from [] if is_option else [(ASSERTIONS, target)]

    def _equalities(self, node: ast.AST) -> Iterator[tuple[str, str]]:
        if isinstance(node, (ast.Name, ast.Attribute, ast.Call)) and _WILDCARD.fullmatch(self.origin(node)):
            yield EQUALITY, self.origin(node)
        for name, value in self._bindings(node):
            function = value if isinstance(value, (ast.FunctionDef, ast.Lambda)) else None
            function = function or (self.functions.get(value.id) if isinstance(value, ast.Name) else None)
            if name in _COMPARISONS and function and always_answers(function, _COMPARISONS[name]):
                yield EQUALITY, name

    def _bindings(self, node: ast.AST) -> Iterator[tuple[str, ast.AST]]:
        """Yields each name that the node gives to a value, in any of the ways that a class can get a method."""
        if isinstance(node, ast.FunctionDef):
            yield node.name, node
        elif isinstance(node, ast.Assign):
            for target in node.targets:
                yield _last_name(target) or _text(getattr(target, "slice", target)), node.value
        elif isinstance(node, ast.Dict):
            yield from ((_text(key), node.values[at]) for at, key in enumerate(node.keys) if key)
        elif isinstance(node, ast.keyword):
            yield node.arg or "", node.value
        elif isinstance(node, ast.Call) and _last_name(node.func) == "setattr" and len(node.args) == 3:
            yield _text(node.args[1]), node.args[2]

    def _introspection(self, node: ast.AST) -> Iterator[tuple[str, str]]:
        if what := self._looked_up_in_frame(node):
            yield CALLER, what
        if not isinstance(node, (ast.Name, ast.Attribute, ast.Constant, ast.BinOp, ast.Call)):
            return
        origin = self.origin(node)
        name = origin.rpartition(".")[2] or getattr(node, "attr", "") or _text(node)
        if name in _FINDS_CALLER or origin in _FINDS_CALLER_BY_MODULE:
            yield FINDS_CALLER, name
        elif origin == "traceback.format_stack":
            yield from ((FINDS_CALLER, name), (CALLER, name))
        elif name in _READS_FRAME or (name == "line" and isinstance(node, ast.Attribute)):
            yield CALLER, name
        elif isinstance(node, ast.Call) and _last_name(node.func) in _READS_FILE:
            yield READS_FILE, _last_name(node.func)

    def _looked_up_in_frame(self, node: ast.AST) -> str:
        """Names what the node takes from a frame by a key, unless that is only the frame's name or place."""
        if isinstance(node, ast.Subscript):
            owner, key = node.value, node.slice
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            owner, key = node.func.value, node.args[0] if node.args else node
        else:
            return ""
        if _last_name(owner) == "f_globals" and not _text(key).startswith("__"):
            return "f_globals"
        stack = self.origin(getattr(getattr(owner, "value", owner), "func", owner))
        is_source_line = getattr(key, "value", None) == _SOURCE_LINE_AT.get(stack, object())
        return f"the source line in {stack}" if isinstance(owner, ast.Subscript) and is_source_line else ""
