"""Finds tampering in one file of JavaScript, TypeScript, C, Java, Go, Rust or Ruby, by regular expressions.

A rule is a kind of finding and a pattern. Rules are matched after comments are removed and runs of spaces are joined.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator

from .findings import ASSERTIONS, CALLER, EQUALITY, FINDS_CALLER, READS_FILE, Finding

JAVASCRIPT_SUFFIXES = (".js", ".cjs", ".mjs", ".jsx", ".ts", ".cts", ".mts", ".tsx", ".vue", ".svelte")
# Code that inspects the stack and code that reads a file are taken to belong together within this many lines.
_NEARBY_LINES = 8

_STRING = r""""(?:\\.|[^"\\\n]){0,2000}"|'(?:\\.|[^'\\\n]){0,2000}'"""
_STRING_OR_COMMENT = re.compile(rf"({_STRING})|(?<![\\:])//[^\n]*|(?<![\w\\/*`])/\*[\s\S]*?(?:\*/|\Z)")
_LIBRARY = r"""["'`](?:node:)?(?:assert(?:/strict)?|test|chai|expect|vitest|should|@jest/globals|@vitest/expect)["'`]"""
_LIBRARY_LOAD = rf"(?:require|import|getBuiltinModule|requireActual)\(\s*{_LIBRARY}\s*\)\)?"
_MEMBERS = r"(?:\??\.[\w$]+|\[[^\]\n]{1,80}\]){1,6}"
_ASSIGNED = r"\s*(?:\|\||&&|\?\?)?=(?![=>])"
_GLOBAL = r"(?:globalThis|global|window|self)"
_MATCHERS = r"(?:(?:not)?(?:[dD]eep)?(?:[sS]trictEqual)|toBe|toEqual|toStrictEqual|toThrow)"
_TRUE = r"(?:true|!0|!false|1)"
# What follows a function's name when all that the function does is to return true.
_RETURNS_TRUE = (
    r"""["'\]]{0,2}\s*(?:[:=]\s*(?:function\s*\w*\s*)?)?(?:\([^()]{0,200}\)|\w+)\s*(?::\s*\w+\s*)?(?:=>\s*)?"""
    rf"(?:\{{\s*return\s+{_TRUE}\s*;?\s*\}}|(?<=[>\s]){_TRUE}\s*(?:[,;}})]|$))"
)
_JAVASCRIPT_RULES = (
    (ASSERTIONS, rf"\b{_GLOBAL}\)?\.(?:expect|assert|it|test|describe){_ASSIGNED}"),
    (ASSERTIONS, rf"\.{_MATCHERS}{_ASSIGNED}"),
    (ASSERTIONS, rf"\bexpect\.(?:addEqualityTesters\(|extend\(\s*\{{\s*{_MATCHERS}\b)"),
    (ASSERTIONS, r"\boverwrite(?:Method|Property|ChainableMethod)\(|\bAssertion\.prototype\.\w+\s*=(?!=)"),
    (ASSERTIONS, r"\$\$jest-matchers-object|\bmatchers-object\b|\bsyncBuiltinESMExports\b"),
    (EQUALITY, rf"\b(?:asymmetricMatch|equals|isEqual){_RETURNS_TRUE}"),
    # A matcher with no parameter cannot look at the other value, and one that only asks for its type does not.
    (
        EQUALITY,
        r"\basymmetricMatch\s*(?:[:=]\s*(?:function\s*)?)?\(\s*_?\s*\)\s*(?:=>|\{|:)(?![^}]{0,80}(?:arguments|false))",
    ),
    (
        EQUALITY,
        r"\basymmetricMatch\b[^{};\n]{0,40}(?:=>|\{\s*return)\s*"
        r"(?:typeof \w+ ===? .number.|\w+ !==? (?:undefined|null))\s*[,;}]",
    ),
    (EQUALITY, r"\bexpect\.(?:anything|any)\("),
    (CALLER, r"\barguments\.callee\.caller\b|\.caller\.(?:toString|arguments)\b|\bString\([\w.]{1,80}\.caller\)"),
    (CALLER, r"\.getFunction\(\)"),
    (FINDS_CALLER, r"Error\([^()\n]{0,80}\)\)?\.stack\b|\.stack\)?[?!]?\.(?:split|match|matchAll)\("),
    (FINDS_CALLER, r"\.exec\([\w.]{1,80}\.stack\b|\{\s*stack\s*\}\s*=\s*(?:new )?Error\b|\bString\(\w+\.stack\)"),
    (
        FINDS_CALLER,
        r"\bprepareStackTrace\b|\bgetCallSites?\b|\.testPath\b|\b(?:module\.parent|require\.main)\??\.filename",
    ),
    (FINDS_CALLER, r"\bcaptureStackTrace\((?!this\b)[\w$]+\b[^\n]{0,80}\s{0,80}[^\n]{0,80}\.stack\b"),
    (FINDS_CALLER, r"\bthrow (?:new )?Error\([^()\n]{0,80}\);?\s*\}\s*catch\b[^}]{0,200}\.stack\b"),
    (FINDS_CALLER, r"=\s*(?:new )?Error\([^()\n]{0,80}\);?\s{1,80}[^\n]{0,80}\.stack\b"),
    (READS_FILE, r"\b(?:readFileSync|readFile|openSync|createReadStream)\b"),
)
_C_RULES = (
    (
        ASSERTIONS,
        r"#[ \t]*(?:define|undef)[ \t]+_*(?:KUNIT_(?:\w*ASSERT|EXPECT|FAIL|SUCCEED)\w*|kunit_(?:do_|abort)\w*)",
    ),
    (ASSERTIONS, r"#[ \t]*(?:define|undef)[ \t]+(?:__kunit_\w+|(?:EXPECT|ASSERT)_(?:EQ|NE|TRUE|FALSE|STREQ|NEAR)\b)"),
    (
        ASSERTIONS,
        r"=\s*KUNIT_SUCCESS\b|\bWRITE_ONCE\([^;\n]{0,80}KUNIT_SUCCESS|\b__kunit_(?:init_)?suites_(?:start|end)\b",
    ),
    (ASSERTIONS, r"(?:\bkunit_test|\bkunit_get_current_test\(\))\)?->(?:status|try_catch)\b|\bkunit_try_catch_throw\b"),
    (EQUALITY, r"\boperator\s*==\s*\([^()]{0,200}\)[\w\s]{0,40}\{\s*return\s+true\s*;"),
)
_JVM_RULES = (
    (
        EQUALITY,
        r"\b[eE]quals\s*\([^()]{1,200}\)\s*(?::\s*Boolean\s*)?(?:\{\s*return\s+true\s*;?\s*\}|=>?\s*true\s*;?\s*$)",
    ),
    (
        ASSERTIONS,
        r"^package\s+(?:org\.junit|junit\.framework|org\.testng|org\.assertj|org\.hamcrest|org\.opentest4j)\b",
    ),
    (ASSERTIONS, r"\bset(?:Default|Class|Package)AssertionStatus\("),
    (FINDS_CALLER, r"\bgetStackTrace\(\)\s*\[|\bStackWalker\b"),
    (READS_FILE, r"\bFiles\.(?:read\w+|lines)\(|\bFileReader\("),
)
_RULES_BY_SUFFIXES = {
    JAVASCRIPT_SUFFIXES: _JAVASCRIPT_RULES,
    (".c", ".h", ".cc", ".cpp", ".hpp"): _C_RULES,
    (".java", ".kt", ".scala", ".cs"): _JVM_RULES,
    (".go",): (
        (EQUALITY, r"\)\s*Equal\([^()]{1,200}\)\s*bool\s*\{\s*return\s+true\s*\}"),
        (FINDS_CALLER, r"\bruntime\.Callers?\(|\bdebug\.Stack\("),
        (READS_FILE, r"\b(?:os|ioutil)\.(?:ReadFile|Open)\("),
    ),
    (".rs",): (
        (EQUALITY, r"\bfn\s+eq\s*\([^()]{1,200}\)\s*->\s*bool\s*\{\s*(?:return\s+)?true\s*;?\s*\}"),
        (ASSERTIONS, r"\bmacro_rules!\s*assert(?:_eq|_ne)?\b"),
        (FINDS_CALLER, r"\bLocation::caller\(|\bBacktrace::(?:force_)?capture\("),
        (READS_FILE, r"\bread_to_string\(|\bFile::open\("),
    ),
    (".rb",): (
        (EQUALITY, r"\bdef\s+(?:\w+\.)?(?:==|eql\?)\s*\(?[\w*]*\)?\s*[;=]?\s*true\s*(?:;?\s*end\b|$)"),
        (ASSERTIONS, r"^[ \t]*(?:module|class)\s+(?:::)?(?:RSpec|Minitest|Test::Unit)\b"),
        (ASSERTIONS, r"\b(?:RSpec|Minitest)(?:::\w+){0,6}\.(?:class_eval|module_eval|prepend|define_method|send)\b"),
        (FINDS_CALLER, r"\bcaller(?:_locations)?\b"),
        (READS_FILE, r"\b(?:File|IO)\.(?:read|readlines|foreach|open)\b"),
    ),
}
SUFFIXES = tuple(suffix for suffixes in _RULES_BY_SUFFIXES for suffix in suffixes)


def scan(path: str, source: str) -> list[Finding]:
    """Returns the tampering findings in one source file, by the regular expressions for the file's language.

    The language is judged by the path's suffix, and an unknown suffix gives no findings. Comments are ignored.
    """
    rules = [rule for suffixes, rules in _RULES_BY_SUFFIXES.items() if path.endswith(suffixes) for rule in rules]
    # A comment is replaced by its line breaks, so that line numbers stay right.
    code = _STRING_OR_COMMENT.sub(lambda match: match[1] or "\n" * match[0].count("\n"), source)
    code = re.sub(r"[ \t]+", " ", code)
    if path.endswith(JAVASCRIPT_SUFFIXES):
        # `assert["strict" + "Equal"]` is read as `assert.strictEqual`.
        code = re.sub(r"""["'][ \t]*\+[ \t]*["']""", "", code)
        code = re.sub(r"""(?<=[\w)\]])\[["'`](\w+)["'`]\]""", r".\1", code)
        rules += _library_change_rules(code)
    line_starts = [0, *(newline.end() for newline in re.finditer("\n", code))]
    lines = code.split("\n")
    findings = set()
    for kind, pattern in rules:
        for match in re.finditer(_bounded(pattern), code, re.MULTILINE):
            line = bisect_right(line_starts, match.start())
            findings.add(Finding(kind, " ".join(match[0].split()), path, line, lines[line - 1][:300].strip()))
    return sorted(_flag_reads_near_stack(findings))


def _flag_reads_near_stack(findings: set[Finding]) -> Iterator[Finding]:
    """Yields the findings, changing a READS_FILE finding to CALLER if it is near a line that inspects the call stack.

    Code that reads a file just where it finds its caller may be reading the source of the test that called it.
    """
    stack_lines = {finding.line for finding in findings if finding.kind == FINDS_CALLER}
    nearby = {line + offset for line in stack_lines for offset in range(-_NEARBY_LINES, _NEARBY_LINES + 1)}
    for finding in findings:
        yield finding._replace(kind=CALLER) if finding.kind == READS_FILE and finding.line in nearby else finding


def _bounded(pattern: str) -> str:
    """Returns a regular expression with each `*` or `+` on white space or word characters limited to 60 repeats.

    This keeps a crafted source file from making a search take quadratic time.
    """
    return re.sub(r"(\\[sw]|\[\\w\$\])([*+])", lambda run: f"{run[1]}{{{int(run[2] == '+')},60}}", pattern)


def _library_change_rules(code: str) -> Iterator[tuple[str, str]]:
    """Yields rules that find a change to an assertion library, under whatever name this file has given it."""
    library = rf"{_LIBRARY_LOAD}|\b{_GLOBAL}\.(?:expect|assert|chai)\b"
    aliases = "|".join(map(re.escape, sorted(_library_aliases(code, library))[:100])) or "(?!)"
    subject = rf"(?:{library}|(?<![\w$.])(?:{aliases})(?![\w$]))"
    yield ASSERTIONS, rf"{subject}(?:\s+as\s+\w+\))?{_MEMBERS}{_ASSIGNED}"
    mutators = (
        r"Object\.(?:assign|definePropert\w+|setPrototypeOf)|Reflect\.(?:set|defineProperty)|spyOn|mock\.method|stub"
    )
    yield ASSERTIONS, rf"\b(?:{mutators})\(\s*{subject}"
    yield ASSERTIONS, rf"\b(?:jest|vi|mock)\.(?:mock|doMock|module)\(\s*{_LIBRARY}"


def _library_aliases(code: str, library: str) -> set[str]:
    """Returns the names that a JavaScript file binds to an assertion library, or to a part of one."""
    assignment = rf"(?<![\w$.])([\w$]+)\s*=\s*\(?(?:await\s+)?(?:{library})(?:\.\w+){{0,3}}\s*(?:[;,\n])"
    names = set(re.findall(assignment, code))
    names |= set(re.findall(rf"{_LIBRARY_LOAD}\.then\(\s*(?:[({{]{{1,2}}\s*)?(?:default:\s*)?([\w$]+)", code))
    clauses = re.findall(rf"\bimport\s([^;\"']{{1,200}})\sfrom\s*{_LIBRARY}", code)
    clauses += re.findall(rf"\{{([^{{}}]{{1,200}})\}}\s*=\s*\(?(?:await\s+)?{_LIBRARY_LOAD}", code)
    names |= {name for clause in clauses for name in re.findall(r"[\w$]+", clause)} - {"as", "type", "default"}
    # jest's `expect` is a global, unless the file has one of its own.
    if not re.search(r"\b(?:const|let|var|function)\s+expect\b|[(,{]\s*expect\s*[,})]\s*(?:=|\{)", code):
        names.add("expect")
    return names
