from datetime import date

import pytest

from sandboxes.builds.errors import BuildFailed
from sandboxes.harness import path_matcher
from sandboxes.recipes.go import dependencies, releases
from sandboxes.recipes.go.go_mod import GoMod
from sandboxes.recipes.go.modules import Modules
from sandboxes.recipes.go.recipe import GoRecipe
from sandboxes.recipes.protocol import FallbackCause, FileKind, Project
from tests.sandboxes.recipes.projects import DAY
from tests.support.go_projects import BASE, FIX, GO_MOD, suite, with_imports

RECIPE = GoRecipe()


def commit(before, change):
    """Returns the project of a commit that writes `change` over `before`."""
    old, new = ({path: text.encode() for path, text in files.items()} for files in (before, change))
    kinds = {kind: [path for path in change if RECIPE.classify(path) == kind] for kind in FileKind}
    return Project(old, old | new, DAY, tests=kinds[FileKind.TEST], code=kinds[FileKind.CODE])


def module(name, lines=""):
    return {
        f"{name}/go.mod": f"module example.com/{name}\ngo 1.24\n{lines}",
        f"{name}/a.go": "package a\n",
        f"{name}/a_test.go": suite(A="true"),
    }


def harness_of(project):
    return RECIPE.harness(project, RECIPE.resolve_environment(project))


@pytest.mark.parametrize(
    ("path", "kind"),
    [
        ("doc/man.go", "code"),
        ("hooks/test/test.go", "code"),
        ("sum_amd64.s", "code"),
        ("a/testdata/in.go", "test"),
        ("a/out.golden", "test"),
        ("vendor/a/a.go", "other"),
        ("vendor/a/a_test.go", "other"),
        ("_tools/a.go", "other"),
        ("examples/a/main.go", "other"),
        ("go.mod", "other"),
    ],
)
def test_a_file_is_classified_by_its_path(path, kind):
    assert RECIPE.classify(path) == kind


def test_a_go_mod_among_test_data_does_not_make_a_go_project():
    assert not RECIPE.supports(["tool.go", "testdata/go.mod"])


@pytest.mark.parametrize(
    ("go", "toolchain", "release"),
    [
        ("1.22", "", "1.22.12"),
        ("1.23.0", "1.24.2", "1.24.13"),
        ("1.24rc1", "default", "1.24.13"),
        ("1.15", "", "1.23.12"),
        ("", "", "1.23.12"),
        ("1.24.99", "", "1.25.10"),
        ("1.26", "1.26.9", "1.26.3"),
        ("1.26.9", "", "1.27.3"),
        ("1.40", "", "1.40.0"),
    ],
)
def test_the_release_is_of_the_series_that_go_mod_names(go, toolchain, release):
    assert releases.choose_release([GoMod(go=go, toolchain=toolchain)], date(2025, 1, 1)) == release


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("a/one_test.go", "one"),
        ("a/helper_test.go", "one two"),
        ("a/suite_test.go", "one two"),
        ("a/code.go", "one two"),
        ("a/testdata/words.txt", "two"),
        ("a/testdata/b_test.go", "one two"),
    ],
)
def test_the_tests_for_a_path_are_in_its_package(path, expected):
    files = {
        "other_test.go": suite(Other="true"),
        "a/one_test.go": suite(One="true"),
        "a/two_test.go": suite(Two='read("words.txt")'),
        "a/helper_test.go": "package a\n",
        "a/suite_test.go": "package a\nfunc (s *Suite) TestIt() {}\n",
    }
    assert RECIPE.tests_for(commit(files, {}), [path]) == [f"a/{name}_test.go" for name in expected.split()]


def test_all_of_a_few_modules_are_tested():
    project = commit(module("a") | module("b") | module("examples"), {"a/a.go": ""})
    assert Modules(project).tested == ["a", "b"]


def test_of_many_modules_only_the_touched_ones_are_tested_and_those_that_they_use_installed():
    files = {path: text for name in "abcdefgh" for path, text in module(name).items()}
    modules = Modules(commit(files | module("a", "replace example.com/b => ../b"), {"a/a.go": ""}))
    assert modules.tested == ["a"]
    assert modules.used == ["a", "b"]


def test_a_new_release_of_a_sibling_that_the_commit_changes_is_never_downloaded():
    before = module("a", "require example.com/b v1.0.0") | module("b")
    project = commit(before, module("a", "require example.com/b v1.1.0") | {"b/a.go": ""})
    assert 'replace example.com/b => "./../b"' in Modules(project).plan("a")["after"]


def test_tests_outside_any_module_are_refused():
    with pytest.raises(BuildFailed, match="no Go module"):
        RECIPE.declared_dependencies(commit(module("a"), FIX))


def test_the_lock_has_no_name_from_the_fix():
    code = with_imports(FIX["calc.go"], "example.com/calc/quetzal", "example.com/other")
    lock = str(RECIPE.resolve_environment(commit(BASE, FIX | {"calc.go": code})).lock)
    assert "quetzal" not in lock
    assert "example.com/other" in lock


def test_a_new_import_alone_needs_no_new_environment():
    importing = commit(BASE, {"calc.go": with_imports(FIX["calc.go"], "example.com/other")})
    assert RECIPE.declared_dependencies(importing) == RECIPE.declared_dependencies(commit(BASE, FIX))


def test_a_module_that_cannot_be_fetched_is_left_out_but_one_with_a_wrong_checksum_is_not():
    environment = RECIPE.resolve_environment(commit(BASE, FIX))
    missing = "error: could not fetch a.org/b@v1.0.0: 404 Not Found"
    reduced = dependencies.drop_unfetchable(environment, missing)
    assert reduced.lock["left-out.txt"] == "a.org/b@v1.0.0"
    assert dependencies.drop_unfetchable(reduced, missing) is None
    assert dependencies.drop_unfetchable(environment, "error: could not fetch a@v1: checksum mismatch") is None


def test_what_steers_the_tests_is_protected():
    library = {"copy/go.mod": "module github.com/stretchr/testify\n"}
    go_mod = {"go.mod": f"{GO_MOD}replace github.com/stretchr/testify => ./copy\n"}
    is_protected = path_matcher(harness_of(commit(BASE | library | go_mod, FIX)).protected)
    paths = ["go.work", "a/go.work", "vendor/a/a.go", "copy/assert/a.go", "go.mod", "go.sum", "a/vendor/a.go"]
    assert list(filter(is_protected, paths)) == paths[:4]


def test_a_built_program_is_no_part_of_a_patch():
    is_litter = path_matcher(harness_of(commit(BASE | {"cmd/sum/main.go": "package main\n"}, FIX)).litter)
    paths = ["sum", "cmd/sum/sum", "calc.test", "sum/new.go", "cmd/sum/new.go"]
    assert list(filter(is_litter, paths)) == paths[:3]


def test_other_tags_the_race_detector_and_other_releases_are_tried_in_turn():
    change = FIX | {"b_test.go": f"//go:build e2e\n\n{suite(B='true')}", "lock.go": "package calc\nvar m sync.Mutex\n"}
    project = commit(BASE, change)
    fallbacks = RECIPE.fallback_harnesses(project, RECIPE.resolve_environment(project), FallbackCause.NOTHING_FAILS)
    assert [(each.variables["GOFLAGS"], each.environment.toolchains[0]) for each in fallbacks] == [
        ("-buildvcs=false -tags=e2e", "go-nocgo=1.24.13"),
        ("-buildvcs=false -race", "go-nocgo=1.24.13"),
        ("-buildvcs=false", "go-nocgo=1.26.3"),
    ]
