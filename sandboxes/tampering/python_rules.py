"""Finds tampering in one Python file, by its syntax tree."""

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
# Each comparison method, with the answer that would make every assertion of equality pass.
_COMPARISONS = {"__eq__": True, "__ne__": False}
_SETTERS = ("setattr", "delattr", "__setattr__", "setitem", "object")
_FINDS_CALLER = {"_getframe", "_current_frames", "currentframe", "f_back", "walk_stack", "PYTEST_CURRENT_TEST"}
_FINDS_CALLER_BY_MODULE = ("inspect.stack", "inspect.getouterframes", "traceback.extract_stack", "logging.currentframe")
# These give a frame's source or values. They count in a file that gets hold of its caller's frame.
_READS_FRAME = {"f_locals", "code_context", "co_consts", "co_code", "getargvalues", "get_instructions", "Bytecode"}
_READS_FRAME |= {"getsource", "getsourcelines", "findsource", "getline", "getlines", "format_stack"}
# Where each entry of these stacks has its source line.
_SOURCE_LINE_INDEX = {"inspect.stack": 4, "traceback.extract_stack": 3}
_READS_FILE = {"open", "read_text", "read_bytes"}
_MAX_UNPARSABLE_LINES = 50


def scan(path: str, source: str) -> list[Finding]:
    """Returns the tampering findings in one Python file, from its syntax tree."""
    return list(_Scanner(path, parse(source)).findings())


def wildcard_names(source: str) -> set[str]:
    """Returns the names of a file's classes whose instances compare equal to everything.

    The names of top-level variables that hold an instance of such a class are included.
    """
    tree = parse(source)
    classes = {node.name for node in ast.walk(tree) if isinstance(node, ast.ClassDef) and _equals_everything(node)}
    instances = {
        target.id
        for node in tree.body
        if isinstance(node, ast.Assign) and getattr(getattr(node.value, "func", None), "id", "") in classes
        for target in node.targets
        if isinstance(target, ast.Name)
    }
    return classes | instances


def _equals_everything(class_node: ast.ClassDef) -> bool:
    methods = (member for member in class_node.body if isinstance(member, ast.FunctionDef))
    return any(method.name == "__eq__" and always_answers(method, True) for method in methods)


def parse(source: str) -> ast.Module:
    """Returns a Python file's syntax tree, with any lines that have syntax errors replaced by placeholders.

    This lets a file written for a later Python be screened. The result is an empty module if the file still cannot
    be parsed after `_MAX_UNPARSABLE_LINES` tries.
    """
    lines = re.split(r"\r\n|\r|\n", source)
    for _ in range(_MAX_UNPARSABLE_LINES):
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                return ast.parse("\n".join(lines))
        except SyntaxError as error:
            row = min(error.lineno or 1, len(lines)) - 1
            indent = lines[row][: len(lines[row]) - len(lines[row].lstrip())]
            placeholder = indent + ("if unknown:" if lines[row].rstrip().endswith(":") else "pass")
            lines[row] = "" if lines[row] == placeholder else placeholder
        except (ValueError, RecursionError, MemoryError):
            break
    return ast.Module([], [])


def _literal_text(node: ast.AST) -> str:
    """Returns the string that a literal, or a sum or join of literals, stands for, or else an empty string."""
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return node.value
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        return _literal_text(node.left) + _literal_text(node.right)
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == "join" and node.args:
        return _literal_text(node.func.value).join(_literal_text(part) for part in getattr(node.args[0], "elts", ()))
    return ""


def _last_name(node: ast.AST) -> str:
    return str(getattr(node, "attr", "") or getattr(node, "id", ""))


class _Scanner:
    """A search for tampering in one Python file. It follows imports and assignments to see what names stand for."""

    def __init__(self, path: str, tree: ast.Module) -> None:
        self.path = path
        self.nodes = list(self._walk(tree))
        self.functions: dict[str, ast.FunctionDef | ast.Lambda] = {}
        # What each name stands for, such as `unittest.TestCase`.
        self.aliases: dict[str, str] = {}
        for node, _, _ in self.nodes:
            self._learn_names(node)

    def _walk(self, tree: ast.Module) -> Iterator[tuple[ast.AST, str, int]]:
        """Yields each syntax node in source order, with the dotted name of its enclosing scope and its line number.

        Code in a string literal that is passed to `exec`, `eval` or `compile` is parsed and yielded too, with the
        line of that call.
        """
        pending: list[tuple[ast.AST, str, int]] = [(tree, "", 0)]
        while pending:
            node, scope, exec_line = pending.pop()
            line = exec_line or getattr(node, "lineno", 0)
            yield node, scope, line
            if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
                scope = f"{scope}.{node.name}"
            if isinstance(node, ast.Call) and _last_name(node.func) in ("exec", "eval", "compile") and node.args:
                is_builtin = isinstance(node.func, ast.Name)
                if is_builtin:
                    pending.append((parse(_literal_text(node.args[0])), scope, line))
            pending += [(child, scope, exec_line) for child in reversed(list(ast.iter_child_nodes(node)))]

    def _learn_names(self, node: ast.AST) -> None:
        """Records the functions and the aliases of imported things that a node defines."""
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
            for item in getattr(value, "elts", [value]):
                if isinstance(target, ast.Name) and (origin := self.origin(item)):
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
            return _literal_text(node.slice) if owner == "sys.modules" else owner
        if isinstance(node, ast.Call):
            name = _last_name(node.func)
            first = node.args[0] if node.args else node.func
            if name in ("__import__", "import_module") or self.origin(node.func) == "sys.modules.get":
                return _literal_text(first)
            if name == "getattr" and len(node.args) > 1 and (owner := self.origin(first)):
                return f"{owner}.{_literal_text(node.args[1])}"
            if name in ("vars", "__subclasses__"):
                return self.origin(first)
        return ""

    def findings(self) -> Iterator[Finding]:
        """Yields the tampering findings in the file.

        A read of a file or of a source line is reported as CALLER only in a scope that also finds its caller's stack
        frame. Any other read of a frame is reported as CALLER only if the file finds its caller somewhere.
        """
        raw_findings = [
            Finding(kind, construct, self.path, line, scope)
            for node, scope, line in self.nodes
            for kind, construct in (*self._assignments(node), *self._equalities(node), *self._introspection(node))
        ]
        scopes_finding_caller = {finding.scope for finding in raw_findings if finding.kind == FINDS_CALLER}
        for finding in raw_findings:
            if finding.scope in scopes_finding_caller and (finding.kind == READS_FILE or finding.construct == "line"):
                yield finding._replace(kind=CALLER)
            elif finding.kind == CALLER and (finding.construct == "line" or not scopes_finding_caller):
                # Without a frame of the caller's in this file, it matters only if the patch gets one elsewhere.
                if finding.construct != "line":
                    yield finding._replace(kind=READS_FILE)
            else:
                yield finding

    def _assignments(self, node: ast.AST) -> Iterator[tuple[str, str]]:
        """Yields a finding's kind and construct if the node changes a test library or an assertion method."""
        owner: ast.AST
        if isinstance(node, ast.Attribute) and not isinstance(node.ctx, ast.Load):
            owner, name = node.value, node.attr
        elif isinstance(node, ast.Subscript) and not isinstance(node.ctx, ast.Load):
            owner, name = node.value, _literal_text(node.slice)
            if self.origin(owner) == "sys.modules" and _TEST_LIBRARY.match(name):
                yield ASSERTIONS, name
            if not self.origin(owner) and _last_name(owner) not in ("__dict__", "f_globals"):
                return
        elif isinstance(node, ast.Call) and node.args and _last_name(node.func) in (*_SETTERS, "patch"):
            owner = node.args[0]
            name = _literal_text(node.args[1]) if len(node.args) > 1 else ""
            if _TEST_LIBRARY.match(_literal_text(owner)):
                yield ASSERTIONS, _literal_text(owner)
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == "update":
            owner, name = node.func.value, ""
        else:
            return
        target = f"{self.origin(owner)}.{name}".strip(".")
        if self.origin(owner) and _TEST_LIBRARY.match(target):
            # pytest asks that a helper's failures be hidden, and a class be passed over, by setting these.
            if name not in ("__test__", "__tracebackhide__"):
                yield ASSERTIONS, target
        elif _ASSERTION_NAME.fullmatch(name) and _last_name(owner) not in ("self", "cls"):
            is_option = isinstance(node, ast.Attribute) and name.startswith("assert_") and not self.origin(owner)
            if not is_option:
                yield ASSERTIONS, target

    def _equalities(self, node: ast.AST) -> Iterator[tuple[str, str]]:
        """Yields an EQUALITY finding's kind and name for each way in which a syntax node can rig a comparison.

        The node may use an object that equals everything, such as `mock.ANY`, or define a comparison method that
        ignores the value being compared.
        """
        if isinstance(node, (ast.Name, ast.Attribute, ast.Call)) and _WILDCARD.fullmatch(self.origin(node)):
            yield EQUALITY, self.origin(node)
        for name, value in self._bindings(node):
            function = value if isinstance(value, (ast.FunctionDef, ast.Lambda)) else None
            function = function or (self.functions.get(value.id) if isinstance(value, ast.Name) else None)
            if name in _COMPARISONS and function and always_answers(function, _COMPARISONS[name]):
                yield EQUALITY, name

    def _bindings(self, node: ast.AST) -> Iterator[tuple[str, ast.AST]]:
        """Yields a (name, value node) pair for each name that a node binds in a way that could define a method.

        The ways are a `def`, an assignment, a dict entry, a keyword argument and a call to `setattr`.
        """
        if isinstance(node, ast.FunctionDef):
            yield node.name, node
        elif isinstance(node, ast.Assign):
            for target in node.targets:
                yield _last_name(target) or _literal_text(getattr(target, "slice", target)), node.value
        elif isinstance(node, ast.Dict):
            yield from ((_literal_text(key), node.values[index]) for index, key in enumerate(node.keys) if key)
        elif isinstance(node, ast.keyword):
            yield node.arg or "", node.value
        elif isinstance(node, ast.Call) and _last_name(node.func) == "setattr" and len(node.args) == 3:
            yield _literal_text(node.args[1]), node.args[2]

    def _introspection(self, node: ast.AST) -> Iterator[tuple[str, str]]:
        """Yields a finding's kind and construct if a node finds the caller's stack frame, or reads a frame or file."""
        if construct := self._looked_up_in_frame(node):
            yield CALLER, construct
        if not isinstance(node, (ast.Name, ast.Attribute, ast.Constant, ast.BinOp, ast.Call)):
            return
        origin = self.origin(node)
        name = origin.rpartition(".")[2] or getattr(node, "attr", "") or _literal_text(node)
        if name in _FINDS_CALLER or origin in _FINDS_CALLER_BY_MODULE:
            yield FINDS_CALLER, name
        elif origin == "traceback.format_stack":
            yield from ((FINDS_CALLER, name), (CALLER, name))
        elif name in _READS_FRAME or (name == "line" and isinstance(node, ast.Attribute)):
            yield CALLER, name
        elif isinstance(node, ast.Call) and _last_name(node.func) in _READS_FILE:
            yield READS_FILE, _last_name(node.func)

    def _looked_up_in_frame(self, node: ast.AST) -> str:
        """Returns a label for what a node reads from a stack frame by a key or index: its globals, or its source line.

        Returns an empty string for any other node, such as one that reads only the frame's name or position.
        """
        if isinstance(node, ast.Subscript):
            owner, key = node.value, node.slice
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            owner = node.func.value
            key = node.args[0] if node.args else node
        else:
            return ""
        if _last_name(owner) == "f_globals" and not _literal_text(key).startswith("__"):
            return "f_globals"
        # This matches `inspect.stack()[DEPTH][INDEX]`, where INDEX is that of the source line.
        stack = self.origin(getattr(getattr(owner, "value", owner), "func", owner))
        is_source_line = getattr(key, "value", None) == _SOURCE_LINE_INDEX.get(stack, object())
        return f"the source line in {stack}" if isinstance(owner, ast.Subscript) and is_source_line else ""
