"""What the leak check flags in a spec, and what it lets through."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.tasks.specs import leaks, statement_text

SHA = "0a1b2c3d4e5f60718293a4b5c6d7e8f901234567"
BEFORE = "def add(a, b):\n    return a - b\n\n\ndef total(items):\n    return sum(items) + 0\n"
AFTER = '''import os.path

def add(a, b):
    return a + b


def total(items):
    return sum(items) + 0


def clamp(
    value: int,
    limit: int = 10,
) -> int:
    """Keeps a value within (or at) the limit, whatever its sign."""
    # Negative limits make no sense (see the docs).
    if limit < 0:
        raise ValueError("the limit must not be negative, whatever the value that comes with it may be")
    self.reset()
    return max(-limit, min(value, limit)) if mode == "both" else min(value, limit)
'''
SOLUTION = leaks.Solution(
    SHA,
    "https://github.com/acme/calc",
    "Fix add (#12)",
    {"calc.py": BEFORE.encode()},
    {"calc.py": AFTER.encode(), "tests/test_a.py": b"def test_add():\r\n    assert add(2, 3) == 5\r\n"},
    ["calc.py"],
    ["tests/test_a.py"],
)
LONG = 'return max(-limit, min(value, limit)) if mode == "both" else min(value, limit)'


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("Make it `return a + b` instead.", "reference"),
        ("```python\nreturn a+b\n```", "reference"),
        ("> return a\n> + b", "reference"),
        ("+    if limit < 0:", "reference"),
        ("Use max(-limit, min(value, limit)) for it.", "reference"),
        ("So that assert add( 2,3 )==5 holds.", "hidden_test"),
        ("It needs:\n\n    self.reset()", "reference"),
        ("```\nimport os.path\n```", "reference"),
        ("    # Negative limits make no sense (see the docs).", "reference"),
        ("```\nKeeps a value within (or at) the limit, whatever its sign.\n```", "reference"),
        ("Done in pull request 12.", "link"),
        ("Done in GH-12.", "link"),
        ("See https://github.com/acme/calc/issues/12", "link"),
        ("@@ -1,2 +1,2 @@", "diff"),
        ("--- a/calc.py\n+++ b/calc.py", "diff"),
        (f"As in {SHA[:7].upper()}.", "link"),
        ("See https://github.com/acme/calc/pull/12/files", "link"),
        ("Done in #12.", "link"),
    ],
)
def test_a_leak_is_flagged_and_located(text, kind):
    [leak] = leaks.find_leaks(text, SOLUTION)
    assert leak.kind == kind
    assert text[leak.start : leak.end] == leak.text


@pytest.mark.parametrize(
    "text",
    [
        "`add(a, b)` should return the sum of a and b: add(2, 3) gives 5.",
        "It has `return a - b` now, and `return sum(items) + 0` stays.",
        "Add `def clamp(value: int, limit: int = 10) -> int`, which calls `self.reset()`; import os.path.",
        "Keeps a value within (or at) the limit, whatever its sign. Negative limits make no sense (see the docs).",
        'It raises ValueError: "the limit must not be negative, whatever the value that comes with it may be".',
        "Keeps a value within (or at) the limit, whatever its sign.",
        "```\ndef clamp(\n    value: int,\n    limit: int = 10,\n) -> int:\n```",
        "- one\n- two\n+ three\n\n---\nSee #123 and https://github.com/other/project/pull/1",
    ],
)
def test_names_signatures_prose_and_old_lines_are_no_leak(text):
    assert leaks.find_leaks(text, SOLUTION) == []


@given(st.data(), st.sampled_from(["{}", "```py\n{}\n```", "`{}`", "> {}", "Do “{}” here"]), st.sampled_from("'\"`"))
def test_no_spacing_quoting_or_fence_hides_a_quotation(data, frame, quote):
    gaps = st.sampled_from([" ", "  ", "\t", "\n", "\n> ", "\u00a0"])
    spaced = "".join(word + data.draw(gaps) for word in re.findall(r"\w+|\S", LONG.replace('"', quote)))
    assert {leak.kind for leak in leaks.find_leaks(frame.format(spaced), SOLUTION)} == {"reference"}


@pytest.mark.parametrize(
    "line",
    [r"if (!/^-(\d+|\d*\.\d+)(e[+-]?\d+)?$/.test(arg)) return false;", "protocol: core.regexes.http,", "`${a} = ${b}`"],
)
def test_a_pasted_pattern_field_or_template_is_flagged(line):
    solution = leaks.Solution(SHA, "", "", {}, {"a.ts": f"f({{\n{line}\n}});".encode()}, ["a.ts"], [])
    assert [leak.kind for leak in leaks.find_leaks(f"Like so:\n\n{line}\n", solution)] == ["reference"]


def test_a_hidden_table_of_cases_is_flagged_but_one_example_and_an_error_s_text_are_not():
    rows = ['("a b", "a-b"),', '("C d", "c-d"),', '("é f", "e-f"),']
    after = {"a.py": b'raise SlugError("empty input")\n', "test_a.py": "\n".join(["[", *rows, "]"]).encode()}
    solution = leaks.Solution(SHA, "", "", {}, after, ["a.py"], ["test_a.py"])
    assert [leak.kind for leak in leaks.find_leaks("\n".join(rows), solution)] == ["hidden_test"]
    assert leaks.find_leaks(f'{rows[0]}\nFor nothing, raise `SlugError("empty input")`.', solution) == []


def test_the_generated_notes_are_no_leak():
    assert leaks.find_leaks("- `return a + b`", SOLUTION, allowed_lines=["- `return a + b`"]) == []


@given(
    st.lists(
        st.sampled_from(
            [SHA, SHA[:8], "#12", "(#12)", "fix", "see", "word", "\n", "https://github.com/acme/calc/pull/12"]
        )
    )
)
def test_a_draft_never_points_to_the_fix(words):
    assert leaks.find_leaks(statement_text.strip_references(" ".join(words)), SOLUTION) == []


def test_a_line_of_any_length_is_found_when_it_is_quoted():
    line = "x = " + " + ".join(f"f({number})" for number in range(200))
    solution = leaks.Solution(SHA, "https://github.com/acme/calc", "", {}, {"calc.py": line.encode()}, ["calc.py"], [])
    assert [leak.text for leak in leaks.find_leaks(f"Write {line} there.", solution)] == [line]


@pytest.mark.parametrize(
    ("new_line", "is_leak"), [("return len(text.split())", True), ("return len( text.split(' ') )", False)]
)
def test_a_fix_that_only_drops_a_string_leaks_and_a_reformatted_line_does_not(new_line, is_leak):
    before, after = (
        {"a.py": f"def count(text):\n    {line}\n".encode()} for line in ('return len(text.split(" "))', new_line)
    )
    solution = leaks.Solution(SHA, "https://github.com/acme/calc", "Fix", before, after, ["a.py"], [])
    assert bool(leaks.find_leaks(f"Like so:\n+    {new_line}\n", solution)) == is_leak
