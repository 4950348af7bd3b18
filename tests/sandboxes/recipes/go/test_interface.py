import pytest

from benchmarks.tasks.specs import leaks
from tests.sandboxes.recipes.go.test_recipe import RECIPE, commit
from tests.support.go_projects import BASE, GO_MOD

OLD = """package calc

type Options struct { Base int }
type Store interface { Get() int }
func Parse(text string) int { return 0 }
"""


def notes_for(code, test_body, **other_files):
    test = f"package calc\n\nfunc TestIt(t *testing.T) {{\n{test_body}\n}}\n"
    project = commit(BASE | {"a.go": OLD}, {"a.go": code, "a_test.go": test, **other_files})
    return [note.removeprefix("`a.go`: ") for note in RECIPE.interface_notes(project, project.code, project.tests)]


@pytest.mark.parametrize(
    ("added", "test_body", "expected"),
    [
        (
            "func sum[T any](\n\ta T, // first\n\tb T,\n) (T, error) { return secret(a) }",
            "sum(1, 2)",
            ["`func sum[T any](a T, b T) (T, error)`"],
        ),
        ("func (o *Options) Reset(all bool) { o.Base = 7 }", "o.Reset(true)", ["`func (o *Options) Reset(all bool)`"]),
        (
            "func (o Options) isLoud() bool { return true }",
            "for _, c := range []struct{ isLoud bool }{} { use(c.isLoud) }",
            [],
        ),
        ("var Show = show\nfunc show(a int) error { return nil }", "Show = nil", ["`var Show func(a int) error`"]),
        ("func helper() {}", "Parse(``)", []),
        ("func result() {}", "result := 1; use(result)", []),
        ('var (\n\tErrNo = errors.New("x")\n\tother = 1\n)', "is(calc.ErrNo)", ["`var ErrNo error`"]),
        (
            "type Mode int\nconst (\n\tFast Mode = iota\n\tSlow\n)",
            "use(Slow)",
            ["`type Mode int`", "`const Slow Mode`"],
        ),
        (
            "type Pair struct { a, b int }",
            "use([]Pair{{1, 2}})",
            ["`type Pair struct`", "`Pair` has the field `a int`", "`Pair` has the field `b int`"],
        ),
        (
            "type Failure struct { Code, secret int }\nfunc (f Failure) Error() string { return `` }",
            "use([]Failure{{Code: 1}})",
            ["`type Failure struct`", "`Failure` has the field `Code int`", "`func (f Failure) Error() string`"],
        ),
        (
            "type Clock interface { Now() int }\nfunc Use(c Clock) {}",
            "Use(fake{})",
            ["`type Clock interface`", "the interface `Clock` has `Now() int`", "`func Use(c Clock)`"],
        ),
        (
            'func f() error { return fmt.Errorf("cannot divide %d by zero", 1) }',
            'same(err, "cannot divide 4 by zero")',
            ["`a.go` uses the text `cannot divide %d by zero`"],
        ),
    ],
)
def test_a_new_declaration_is_noted_if_the_tests_need_it(added, test_body, expected):
    assert notes_for(f"{OLD}{added}\n", test_body) == expected


def test_a_changed_signature_and_a_new_field_are_noted():
    code = OLD.replace("text string", "text string, o Options").replace("Base int", 'Base int; Strict bool `json:"s"`')
    assert notes_for(code, 'Parse("", Options{Strict: true})') == [
        "`Options` has the field `Strict bool`",
        "`func Parse(text string, o Options) int`",
    ]


def test_a_declaration_that_only_moves_is_not_noted():
    assert notes_for("package calc\n", 'Parse("")', **{"b.go": OLD}) == []


def test_a_new_package_is_noted_and_a_new_dependency_is_left_to_the_note_of_every_recipe():
    files = {
        "big/a.go": 'package large\n\nimport "example.com/sums/exact"\n\nfunc Add() {}\n',
        "go.mod": f"{GO_MOD}require example.com/sums v1.2.0\n",
    }
    assert notes_for(OLD, "large.Add()", **files) == [
        "`big/` is a new package, named `large`",
        "`big/a.go`: `func Add()`",
    ]


@pytest.mark.parametrize(
    ("spec", "is_leak"),
    [
        ("Add `func (o *Options) Scale(value, factor int, extra interface{}) (int, error)`.", False),
        ("Add `type Range struct {`, and\n\n```go\nfunc Twice(value int) int\n```", False),
        ("It should `return value*factor + o.Base, nil`.", True),
        ("It should `return value << 1`.", True),
    ],
)
def test_a_spec_may_quote_a_signature_and_not_a_body(spec, is_leak):
    added = """type Range struct {
}
func (o *Options) Scale(value, factor int, extra interface{}) (int, error) {
	return value*factor + o.Base, nil
}
func Twice(value int) int { return value << 1 }
"""
    project = commit({"a.go": OLD}, {"a.go": OLD + added})
    solution = leaks.Solution("0" * 40, "acme/calc", "Scale", project.before, project.after, ["a.go"], [], None)
    assert bool(leaks.find_leaks(spec, solution)) == is_leak
