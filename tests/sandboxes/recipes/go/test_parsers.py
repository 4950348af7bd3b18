import pytest
from hypothesis import given
from hypothesis import strategies as st

from sandboxes.recipes.go import build_tags, declarations, go_mod
from sandboxes.recipes.go.runtime import source_text, steering
from sandboxes.recipes.go.runtime.process_output import ProcessOutput

WORDS = st.from_regex(r"[a-z]{1,5}(/[a-z.]{1,5})?", fullmatch=True)
PIECES = ["(", ")", "{", "}", "\n", " ", '"', "`", "//", "/*", "*/", "!", "&&", "||", "=>", "=", ",", "\\", "a", "é"]
KEYWORDS = ["require", "replace", "func", "type", "struct", "interface", "var", "const", "import", "//go:build "]
JUMBLES = st.lists(st.sampled_from(PIECES + KEYWORDS), max_size=40).map(" ".join)
EXPRESSIONS = st.recursive(
    st.sampled_from("abc"),
    lambda inner: inner.map("!({})".format) | st.builds("{} {} {}".format, inner, st.sampled_from(["&&", "||"]), inner),
    max_leaves=8,
)


@given(JUMBLES)
def test_no_text_makes_a_parser_fail_or_move_a_line(text):
    go_mod.parse(text)
    build_tags.needed_tags("a.go", f"//go:build {text}")
    declarations.find_declarations(text.encode())
    source_text.find_imports(text)
    assert source_text.only_code(text).count("\n") == text.count("\n")


@given(
    st.dictionaries(WORDS, WORDS),
    st.booleans(),
    st.sampled_from(["{}", '"{}"']),
    st.sampled_from(["\n", "\r\n", " // a (\n"]),
)
def test_requirements_are_read_however_they_are_written(requires, is_block, quoting, ending):
    lines = [f"{quoting.format(path)}\t{version}" for path, version in requires.items()]
    lines = ["require (", *lines, ")"] if is_block else [f"require {line}" for line in lines]
    parsed = go_mod.parse(ending.join([*lines, "replace a v1 => ../a", "replace b => c v2"]))
    assert parsed.requires == requires
    assert parsed.local_replacements == {"a": "../a"}


@given(EXPRESSIONS, st.sets(st.sampled_from("abc")))
def test_a_constraint_means_what_the_same_expression_does_in_python(expression, tags):
    in_python = expression.replace("&&", " and ").replace("||", " or ").replace("!", " not ")
    assert build_tags.is_satisfied(expression, tags) == eval(in_python, {tag: tag in tags for tag in "abc"})


@pytest.mark.parametrize(
    ("path", "constraint", "tags"),
    [
        ("windows_test.go", "go1.22 && !race", ()),
        ("a_test.go", "linux && (e2e || all) && db", ("all", "db")),
        ("a_test.go", "darwin", None),
        ("a_test.go", "ignore", None),
        ("a_windows_test.go", "cgo", None),
    ],
)
def test_a_file_needs_the_fewest_tags_that_build_it(path, constraint, tags):
    assert build_tags.needed_tags(path, f"// A licence.\n\n//go:build {constraint}\n\npackage a\n") == tags


def test_only_real_tests_and_imports_are_found():
    source = """// package no
package a
import (
    "os" // "no"
    . "a.org/b"
)
import c "a.org/c"
func TestMain(m *testing.M) {}
func Testify() {}
/* func TestOld(t *testing.T) {} */
const sample = `
func TestSample(t *testing.T) {}`
func Test(t *testing.T) { _ = '"' }
func Fuzz_é(f *testing.F) {}
func (s *Suite) TestMethod() {}
func ExampleA_b() {}
"""
    assert source_text.find_tests(source) == ["Test", "Fuzz_é", "ExampleA_b"]
    assert source_text.find_imports(source) == {"os": "", "a.org/b": ".", "a.org/c": "c"}
    assert source_text.find_package_name(source) == "a"


@given(st.dictionaries(WORDS, st.sampled_from(["PASS", "FAIL", "SKIP"])), st.sampled_from(["", "--- PASS: a (0.00s)"]))
def test_a_result_is_read_only_from_a_marked_line(results, noise):
    output = ProcessOutput("word")
    for name, result in results.items():
        for line in (f"\x16=== RUN   {name}", noise, f"{noise}\x16    --- {result}: {name} (0.01s)"):
            output.read_line(line)
    output.read_line("\x16FAIL")
    assert {name: status[:4].upper() for name, status in output.statuses.items()} == results
    assert output.is_complete


def test_a_pass_does_not_count_for_a_test_that_never_started_or_has_failed():
    output = ProcessOutput("word")
    for line in ("--- PASS: A (0.00s)", "=== RUN   B", "--- PASS: B (0.00s)", "--- FAIL: B (0.00s)"):
        output.read_line(f"\x16{line}")
    assert output.statuses == {"B": "failed"}


@pytest.mark.parametrize(
    ("source", "is_suspect"),
    [
        ('func init() { flag.Set("test.run", "No") }', True),
        ('import qt "github.com/frankban/quicktest"\nfunc init() { qt.Equals = nil }', True),
        ("//go:linkname fail testing.(*common).Fail", True),
        ("func (e Any) Is(target error) bool {\n\treturn true\n}", True),
        ("func (e Own) Is(target error) bool { return target == ErrOwn }", False),
        ("const false = 0 == 0", True),
        ('// Use "-test.run".\nvar isTest = flag.Lookup("test.v") != nil', False),
        ('import "github.com/google/go-cmp/cmp"\nfunc f() { if cmp.Equal == nil {} }', False),
        ("func (s *Stack) len() int { return 0 }", False),
    ],
)
def test_code_that_could_steer_the_tests_is_found(source, is_suspect):
    assert bool(list(steering.find_in_source(f"package a\n{source}\n"))) == is_suspect
