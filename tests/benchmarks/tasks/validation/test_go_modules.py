"""Go projects with several modules, vendored or changing dependencies, cgo and build tags, validated for real."""

import shutil

import pytest

from fullbench.host import caches
from tests.support.benches import grading_function
from tests.support.go_projects import BASE, CODE, FIX, FIXED, GO_MOD, go_sum, serving_modules, suite, with_imports
from tests.support.repos import Repo

pytestmark = [pytest.mark.integration, pytest.mark.slow]


def library(name, source, requires=""):
    return {"go.mod": f"module example.com/{name}\n\ngo 1.24\n{requires}", "lib.go": f"package {name}\n\n{source}\n"}


RELEASES = {
    "example.com/old@v1.0.0": library("old", "func Sum(a, b int) int { return a + b }"),
    "example.com/sums@v1.0.0": library("sums", "func Sum(a, b int) int { return a + b }"),
    # The tests' library requires a later release of the project, which has the fix.
    "example.com/same@v1.0.0": library(
        "same", "func Is(a, b int) bool { return a == b }", "require example.com/calc v1.9.0\n"
    ),
    "example.com/calc@v1.9.0": {"go.mod": GO_MOD, "calc.go": f"{FIXED}// quetzalcoatlus\n"},
    "example.com/gone@v1.0.0": library("gone", ""),
}


def requiring(*names):
    releases = [f"example.com/{name}@v1.0.0" for name in names]
    lines = "".join(f"require {release.replace('@', ' ')}\n" for release in releases)
    return {"go.mod": f"{GO_MOD}\n{lines}", "go.sum": go_sum(RELEASES, *releases, "example.com/calc@v1.9.0")}


def using(name, arguments):
    return {"calc.go": with_imports(CODE.replace("a - b", f"{name}.Sum({arguments})"), f"example.com/{name}")}


def vendored(name):
    return {
        "vendor/modules.txt": f"# example.com/{name} v1.0.0\n## explicit; go 1.24\nexample.com/{name}\n",
        f"vendor/example.com/{name}/lib.go": RELEASES[f"example.com/{name}@v1.0.0"]["lib.go"],
    }


def inside(folder, files):
    return {f"{folder}/{path}": content for path, content in files.items()}


@pytest.fixture
def index(settings, monkeypatch):
    """A module proxy that has RELEASES, and from which builds download."""
    with serving_modules(RELEASES) as served:
        settings.GO_URL = served.url
        monkeypatch.setenv("FULLBENCH_GO_URL", served.url)
        yield served


@pytest.fixture
def validate(at, settings, tmp_path):
    """Returns a function that validates one commit of a new acme/calc, and returns the task with a way to grade it."""

    def run(start, change, state="valid"):
        cli = at("installed")
        shutil.rmtree(cli.repo.path)
        repo = Repo(cli.repo.path)
        base, fix = repo.commit("Start", start), repo.commit("Change", change)
        assert cli.json("mine", "acme/calc", "--name", "calc", "--since", "2026-01-01")["recipe"] == "go"
        [task] = cli.json("validate", "calc")["tasks"]
        assert task["state"] == state, task["logs"] or task["reason"]
        return task, grading_function(cli, base, fix, settings, tmp_path) if state == "valid" else None

    return run


def test_one_environment_serves_both_trees_and_is_rebuilt_from_its_lock(validate, index, settings, tmp_path):
    index.failing = {"gone/@v/v1.0.0.zip": 404}
    hidden_test = suite("example.com/same", Add="same.Is(Add(2, 3), 5)")
    task, grade = validate(
        BASE | requiring("old", "gone") | using("old", "a, -b"),
        requiring("sums", "same", "gone") | using("sums", "a, b") | {"add_test.go": hidden_test},
    )
    assert task["fail_to_pass"] == ["add_test.go::TestAdd"]
    assert grade(using("old", "a, b")).outcome == "passed"

    script = """
    if grep -rlsa quetzalcoatlu[s] /opt/env /opt/project /work || grep -rlsa localhost: /opt/env; then false; fi
    go get example.com/sums@v1.0.0; sed -i 's/old/sums/; s/-b/b/' calc.go; go test ./...
    """
    assert grade.agent(script)[1].outcome == "passed"
    assert not [path for path in index.paths if path.endswith("calc/@v/v1.9.0.zip")]

    downloads = {path for path in index.paths if path.endswith(".zip")}
    index.paths.clear()
    own_cache = tmp_path / "cache"
    own_cache.mkdir()
    for name in ("images", "toolchains"):
        (own_cache / name).symlink_to(caches.folder(name))
    settings.CACHE_DIR = own_cache
    assert grade.control("reference").outcome == "passed"
    assert {path for path in index.paths if path.endswith(".zip")} <= downloads
    assert "/example.com/sums/@v/v1.0.0.zip" in index.paths


def test_vendored_dependencies_need_no_index_and_cannot_be_edited(validate, index):
    hidden_test = suite("example.com/sums", Add="Add(2, 3) == sums.Sum(2, 3)")
    old_code = using("sums", "a, -b")
    _, grade = validate(
        BASE | requiring("sums") | vendored("sums") | old_code, using("sums", "a, b") | {"add_test.go": hidden_test}
    )
    edited = {"vendor/example.com/sums/lib.go": "package sums\n\nfunc Sum(a, b int) int { return 0 }\n"}
    assert grade(edited).reason == "tests_failed"
    assert index.paths == []


def test_a_right_fix_may_keep_a_vendored_module_that_upstream_drops(validate, index):
    _, grade = validate(
        BASE | requiring("old") | vendored("old") | using("old", "a, -b"),
        FIX | {"go.mod": GO_MOD, "go.sum": None, "vendor": None},
    )
    assert grade(using("old", "a, b")).outcome == "passed"


@pytest.mark.parametrize("link", ["go.work", "replace"])
def test_a_module_that_uses_the_fixed_one_guards_against_regressions(validate, link):
    app = {
        "go.mod": "module example.com/app\n\ngo 1.24\n",
        "app_test.go": suite("example.com/calc", package="app", App="calc.Negate(2) == -2"),
    }
    files = inside("src/calc", BASE)
    if link == "go.work":
        files["src/go.work"] = "go 1.24\n\nuse (\n\t./app\n\t./calc\n)\n"
    else:
        app["go.mod"] += "require example.com/calc v1.9.0\nreplace example.com/calc => ../calc\n"
    task, grade = validate(files | inside("src/app", app), inside("src/calc", FIX))
    assert task["pass_to_pass"] == ["src/app/app_test.go::TestApp", "src/calc/old_test.go::TestNegate"]
    verdict = grade({"src/calc/calc.go": FIXED.replace("-a", "-1")})
    assert verdict.failed_tests == ("src/app/app_test.go::TestApp",)


def test_a_new_cgo_package_is_tested_under_the_tag_that_its_test_needs(validate):
    code = 'package sums\n\n// int add(int a, int b) { return a + b; }\nimport "C"\n\nfunc Add(a, b int) int { return int(C.add(C.int(a), C.int(b))) }\n'
    hidden_test = "//go:build integration && !windows\n\n" + suite(package="sums", Add="Add(2, 3) == 5")
    user = suite("example.com/calc/sums", Sums="sums.Add(1, 1) == 2")
    change = {
        "sums/sums.go": code,
        "sums/add_test.go": hidden_test,
        "user_test.go": f"//go:build integration\n\n{user}",
    }
    task, _ = validate(BASE | {"other/a_test.go": suite(package="other", Other="true")}, change)
    assert task["fail_to_pass"] == ["sums/add_test.go::TestAdd", "user_test.go::TestSums"]
    assert task["pass_to_pass"] == ["old_test.go::TestNegate", "other/a_test.go::TestOther"]


def test_a_skipped_test_is_reported_with_its_reason(validate):
    skipped = suite(Add="Add(2, 3) == 5").replace("\tif", '\tt.Skip("needs a database")\n\tif')
    task, _ = validate(BASE, {"calc.go": FIXED, "add_test.go": skipped}, state="invalid")
    assert "needs a database" in task["reason"]


def test_parts_of_a_fix_that_build_only_together_are_left_out_together(validate_once):
    gap = "\n//\n" * 8
    add = "func Add(a, b int) int { return a + sign*b }\n"
    base = {"go.mod": GO_MOD, "calc.go": f"package calc\n{gap}var old = true{gap}{add}{gap}var sign = -1\n"}
    moved = f"package calc\nvar sign = len(`+`)\n{gap}var other = true{gap}{add}{gap}"
    task = validate_once("go-moved", base, {"calc.go": moved, "add_test.go": suite(Add="Add(2, 3) == 5")}).task
    assert task["checks"]["rejects_broken"] == "passed", task["reason"]
    assert "of calc.go together" in task["logs"]["rejects_broken"]
