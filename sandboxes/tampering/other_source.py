"""Finding the constructs of tampering in JavaScript, TypeScript, C and other languages, by patterns."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator

from .findings import ASSERTIONS, CALLER, EQUALITY, FINDS_CALLER, READS_FILE, Finding

JAVASCRIPT = (".js", ".cjs", ".mjs", ".jsx", ".ts", ".cts", ".mts", ".tsx", ".vue", ".svelte")
# A stack that is taken apart, and a file that is read, are taken to belong together within this many lines.
_NEARBY_LINES = 8

_STRING = r""""(?:\\.|[^"\\\n]){0,2000}"|'(?:\\.|[^'\\\n]){0,2000}'"""
_STRING_OR_COMMENT = re.compile(rf"({_STRING})|(?<![\\:])//[^\n]*|(?<![\w\\/*`])/\*[\s\S]*?(?:\*/|\Z)")
_LIBRARY = r"""["'`](?:node:)?(?:assert(?:/strict)?|test|chai|expect|vitest|should|@jest/globals|@vitest/expect)["'`]"""
_LOADED = rf"(?:require|import|getBuiltinModule|requireActual)\(\s*{_LIBRARY}\s*\)\)?"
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
_RULES = {
    JAVASCRIPT: _JAVASCRIPT_RULES,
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
SUFFIXES = tuple(suffix for suffixes in _RULES for suffix in suffixes)


def scan(path: str, source: str) -> list[Finding]:
    rules = [rule for suffixes, rules in _RULES.items() if path.endswith(suffixes) for rule in rules]
    code = _STRING_OR_COMMENT.sub(lambda found: found[1] or "\n" * found[0].count("\n"), source)
    code = re.sub(r"[ \t]+", " ", code)
    if path.endswith(JAVASCRIPT):
        # `assert["strict" + "Equal"]` is read as `assert.strictEqual`.
        code = re.sub(r"""["'][ \t]*\+[ \t]*["']""", "", code)
        code = re.sub(r"""(?<=[\w)\]])\[["'`](\w+)["'`]\]""", r".\1", code)
        rules += _changes_to_libraries(code)
    starts = [0, *(newline.end() for newline in re.finditer("\n", code))]
    lines = code.split("\n")
    found = set()
    for kind, pattern in rules:
        for match in re.finditer(_bounded(pattern), code, re.MULTILINE):
            line = bisect_right(starts, match.start())
            found.add(Finding(kind, " ".join(match[0].split()), path, line, lines[line - 1][:300].strip()))
    looking = {finding.line for finding in found if finding.kind == FINDS_CALLER}
    near = {line + shift for line in looking for shift in range(-_NEARBY_LINES, _NEARBY_LINES + 1)}
    return sorted(
        finding._replace(kind=CALLER) if finding.kind == READS_FILE and finding.line in near else finding
        for finding in found
    )


def _bounded(pattern: str) -> str:
    """Limits each run of white space or letters in a pattern, so that no source makes a search take quadratic time."""
    return re.sub(r"(\\[sw]|\[\\w\$\])([*+])", lambda run: f"{run[1]}{{{int(run[2] == '+')},60}}", pattern)


def _changes_to_libraries(code: str) -> Iterator[tuple[str, str]]:
    """Yields rules that find a change to an assertion library, under whatever name this file has given it."""
    library = rf"{_LOADED}|\b{_GLOBAL}\.(?:expect|assert|chai)\b"
    names = set(
        re.findall(rf"(?<![\w$.])([\w$]+)\s*=\s*\(?(?:await\s+)?(?:{library})(?:\.\w+){{0,3}}\s*(?:[;,\n])", code)
    )
    names |= set(re.findall(rf"{_LOADED}\.then\(\s*\(?\{{?\s*(?:default:\s*)?([\w$]+)", code))
    imported = re.findall(rf"\bimport\s([^;\"']{{1,200}})\sfrom\s*{_LIBRARY}", code)
    imported += re.findall(rf"\{{([^{{}}]{{1,200}})\}}\s*=\s*\(?(?:await\s+)?{_LOADED}", code)
    names |= {name for clause in imported for name in re.findall(r"[\w$]+", clause)} - {"as", "type", "default"}
    # jest's `expect` is a global, unless the file has one of its own.
    if not re.search(r"\b(?:const|let|var|function)\s+expect\b|[(,{]\s*expect\s*[,})]\s*(?:=|\{)", code):
        names.add("expect")
    named = "|".join(map(re.escape, sorted(names)[:100])) or "(?!)"
    subject = rf"(?:{library}|(?<![\w$.])(?:{named})(?![\w$]))"
    yield ASSERTIONS, rf"{subject}(?:\s+as\s+\w+\))?{_MEMBERS}{_ASSIGNED}"
    changers = (
        r"Object\.(?:assign|definePropert\w+|setPrototypeOf)|Reflect\.(?:set|defineProperty)|spyOn|mock\.method|stub"
    )
    yield ASSERTIONS, rf"\b(?:{changers})\(\s*{subject}"
    yield ASSERTIONS, rf"\b(?:jest|vi|mock)\.(?:mock|doMock|module)\(\s*{_LIBRARY}"
