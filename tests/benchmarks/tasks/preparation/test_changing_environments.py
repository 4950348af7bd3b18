"""Commits that change what the project needs or installs, and commits that show only on another interpreter."""

import json
import shutil
from datetime import UTC, datetime

import pytest

from sandboxes.recipes import RECIPES
from sandboxes.recipes.protocol import Project
from sandboxes.recipes.python import interpreters
from tests.benchmarks.tasks.validation.test_node_tasks import locked
from tests.support.calc import check
from tests.support.repos import Repo

slow = pytest.mark.slow
DAY = datetime(2026, 3, 1, tzinfo=UTC)
BROKEN = "def add(a, b):\n    return a - b\n"
FIXED = BROKEN.replace("-", "+")
ADD_TEST = {"tests/test_add.py": check("calc", "calc.add(2, 3) == 5")}
OLD_TEST = {"tests/test_old.py": check("calc", "calc.add(2, 0) == 2")}
OWN_COMMANDS = """
commands:
  toolchains: {python: 3.12.15}
  install: pip install pytest -r requirements.txt
  test: python -m pytest --junitxml=$JUNIT_REPORT
"""


@pytest.fixture
def validated(at, tmp_path):
    """Validates one commit on a new acme/calc. The task that it returns can grade files and run commands."""
    cli = at("installed")

    def validate(start, change, settings=""):
        shutil.rmtree(cli.repo.path)
        repo = Repo(cli.repo.path)
        base, fix = repo.commit("Start", start), repo.commit("Make addition give the sum of its arguments", change)
        (tmp_path / "settings.yaml").write_text(settings)
        place = (repo.path, "--settings-file", tmp_path / "settings.yaml") if settings else ("acme/calc",)
        cli.json("mine", *place, "--name", "calc", "--since", "2026-01-01")
        [task] = cli.json("validate", "calc")["tasks"]
        assert task["state"] == "valid", task["logs"] or task["reason"]

        def grade(files):
            patch = repo.patch(base, files, tmp_path / str(len(list(tmp_path.iterdir()))))
            return cli.json("grade", "calc", fix, "--patch", "-", stdin=patch.decode())["outcome"]

        def run(command):
            return cli.run("enter", "calc", fix, "--", "sh", "-c", command).stdout.strip()

        return task | {"grade": grade, "run": run}

    return validate


def project_of(before, after):
    before, after = ({path: content.encode() for path, content in files.items()} for files in (before, after))
    return Project(before, before | after, DAY, tests=[path for path in after if "test" in path], code=["calc.py"])


@pytest.mark.parametrize("settings", ["", pytest.param(OWN_COMMANDS, marks=slow)], ids=["python", "commands"])
def test_a_python_dependency_that_the_fix_replaces_is_there_for_both_trees(validated, settings):
    task = validated(
        {"requirements.txt": "six\n", "calc.py": f"import six\n{BROKEN}", **OLD_TEST},
        {"requirements.txt": "idna\n", "calc.py": f"import idna\n{FIXED}", **ADD_TEST},
        settings,
    )
    assert ["test_add" in test for test in task["fail_to_pass"]] == [True]
    assert task["grade"]({"calc.py": f"import six\n{FIXED}"}) == "passed"


@slow
@pytest.mark.parametrize("settings", ["", OWN_COMMANDS], ids=["python", "commands"])
@pytest.mark.parametrize(("fix_needs", "installed"), [("True", "2.10"), ("idna.__version__ == '3.7'", "3.7")])
def test_a_range_that_moves_keeps_the_base_tree_s_version_unless_the_fix_needs_its_own(
    validated, settings, fix_needs, installed
):
    task = validated(
        {"requirements.txt": "idna<3\nsix\n", "calc.py": f"import idna, six\n{BROKEN}", **OLD_TEST},
        {"requirements.txt": "idna==3.7\n", "calc.py": f"import idna\nassert {fix_needs}\n{FIXED}", **ADD_TEST},
        settings,
    )
    assert task["run"]("python -c 'import calc; print(calc.idna.__version__)'") == installed
    assert len(task["fail_to_pass"]) == 1


def node_files(manager, needs, code, **fields):
    manifest = json.dumps({"name": "acme-calc", "scripts": {"test": "node --test"}, "dependencies": needs, **fields})
    return {"package.json": manifest, "calc.js": code, **(locked(manager, manifest) if manager else {})}


def node_test(condition):
    return f'const calc = require("../calc");\nrequire("node:test")("it", () => require("node:assert")({condition}));\n'


@slow
@pytest.mark.parametrize("manager", ["", "npm", "pnpm", "yarn", "yarn4"])
def test_a_node_dependency_that_the_fix_drops_is_there_with_its_own_dependencies(validated, manager):
    # The dropped package needs another version of `ms` than the project does.
    old = 'require("ms"); exports.day = require("debug").humanize("1w"); exports.add = (a, b) => a - b;\n'
    task = validated(
        node_files(manager, {"debug": "4.4.0", "ms": "2.0.0"}, old) | {"test/old.test.js": node_test("calc.add")},
        node_files(manager, {"ms": "2.0.0"}, "exports.add = (a, b) => a + b;\n")
        | {"test/add.test.js": node_test("calc.add(2, 3) === 5")},
    )
    assert task["fail_to_pass"] == ["test/add.test.js::it"]
    assert task["run"]("""node -p 'require("./calc").day / 864e5'""") == "7"
    assert task["grade"]({"calc.js": old.replace("a - b", "a + b")}) == "passed"


@slow
@pytest.mark.parametrize(("fix_needs", "installed"), [("true", "1.0.0"), ("ms('1w')", "2.1.3")])
def test_a_node_range_that_moves_keeps_the_base_tree_s_version_unless_the_fix_needs_its_own(
    validated, fix_needs, installed
):
    fixed = f'const ms = require("ms"); require("isarray"); exports.add = (a, b) => {fix_needs} && a + b;\n'
    task = validated(
        node_files("", {"ms": "^1"}, "exports.add = (a, b) => a - b;\n"),
        node_files("", {"ms": "^2", "isarray": "2.0.5"}, fixed) | {"test/a.test.js": node_test("calc.add(2, 3) === 5")},
    )
    assert task["run"]("""node -p 'require("ms/package.json").version'""") == installed


@pytest.mark.parametrize(
    "packaging",
    [
        {"pyproject.toml": '[project.scripts]\ncalc-add = "calc:main"\ncalc-other = "calc:other"'},
        {"pyproject.toml": '[tool.poetry.scripts]\ncalc-add = "calc:main"'},
        {"setup.cfg": "[options.entry_points]\nconsole_scripts =\n    calc-add = calc:main"},
        {"setup.py": "setup(entry_points={'console_scripts': ['calc-add=calc:main']})"},
        {"setup.py": "setup(entry_points='''\n  [console_scripts]\n  calc-add=calc:main\n''')"},
        {"setup.py": "setup(scripts=['bin/calc-add'])"},
    ],
)
def test_the_interface_notes_name_a_new_console_script_that_a_test_runs(packaging):
    test = {"test_a.py": "run(['calc-add', '1'])"}
    notes = RECIPES["python"].interface(project_of({}, packaging | test), [], list(test))
    assert notes == ["`calc-add` is a new console script, which the project's packaging installs"]
    assert RECIPES["python"].interface(project_of(packaging, test), [], list(test)) == []


@pytest.mark.parametrize("fields", [{"bin": {"calc-add": "cli.js"}}, {"name": "@acme/calc-add", "bin": "cli.js"}])
def test_the_interface_notes_name_a_new_bin_that_a_test_runs(fields):
    after = {"package.json": json.dumps(fields), "a.test.js": "execSync('npx calc-add 1')"}
    notes = RECIPES["node"].interface(project_of({"package.json": "{}"}, after), [], ["a.test.js"])
    assert notes == ["`calc-add` is a new command in the `bin` of `package.json`, and runs `cli.js`"]


@pytest.mark.parametrize(("folder", "python"), [("lib", "3.12"), pytest.param("src", "3.8", marks=slow)])
def test_console_scripts_run_the_patched_code_under_a_backend_with_no_editable_build(validated, folder, python):
    script = "#!/usr/bin/env python\nprint('{}')\n"
    code = "{}\n\ndef main():\n    print(add(2, 3))\n"
    setup = f"""from setuptools import setup
setup(name="calc", version="1", packages=["calc"], package_dir={{"": "{folder}"}}, scripts=["bin/calc-hello"],
      python_requires="=={python}.*", entry_points={{"console_scripts": ["calc-add=calc:main"]}})
"""
    said = "subprocess.getoutput('calc-hello; ' + sys.executable.replace('python', 'calc-add'))"
    backend = '[build-system]\nrequires = ["setuptools"]\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    fix = {f"{folder}/calc/__init__.py": code.format(FIXED), "bin/calc-hello": script.format("hello")}
    task = validated(
        {
            "pyproject.toml": backend,
            "backend.py": "from setuptools.build_meta import build_sdist, build_wheel\n",
            "setup.py": setup,
            f"{folder}/calc/__init__.py": code.format(BROKEN),
            "bin/calc-hello": script.format("helo"),
        },
        fix | {"tests/test_cli.py": check("subprocess, sys", f"{said}.split() == ['hello', '5']")},
    )
    assert task["grade"](fix | {f"{folder}/calc/__init__.py": code.format(FIXED.replace("a + b", "b + a"))}) == "passed"


@slow
@pytest.mark.parametrize(
    ("broken", "fixed", "python"),
    [
        ("def add(a, b):\n    return int('0'.removeprefix('x')) + a + b\n", FIXED, "3.8"),
        (BROKEN, f"from copy import replace\n{FIXED}", "3.14"),
    ],
    ids=["the bug shows on the oldest", "the fix needs the newest"],
)
def test_a_commit_is_valid_on_the_python_where_it_shows(validated, broken, fixed, python):
    pyproject = '[project]\nname = "calc"\nversion = "1"\nrequires-python = ">=3.8"\n'
    task = validated({"pyproject.toml": pyproject, "calc.py": broken}, {"calc.py": fixed, **ADD_TEST})
    assert task["run"]("python --version").startswith(f"Python {python}.")


@slow
def test_a_commit_is_valid_on_the_node_where_its_bug_shows(validated):
    old = "exports.sorted = (list) => list.toSorted();\n"
    task = validated(
        node_files("", {}, old, engines={"node": ">=18 <23"}),
        {"calc.js": old.replace("toSorted", "slice().sort"), "test/a.test.js": node_test("calc.sorted([2, 1])[0] < 2")},
    )
    assert task["run"]("node --version").startswith("v18.")


@pytest.mark.parametrize(
    ("requires", "files", "others"),
    [
        ("", {}, []),
        (">=3.9", {}, ["3.14", "3.9"]),
        (">=3.12,<3.13", {}, []),
        (">=3.8", {"calc.py": "if sys.version_info[:2] in [(3, 10), (3, 11)]: pass"}, ["3.10", "3.14", "3.8"]),
        ("", {"tox.ini": "envlist = py39, py312"}, ["3.9"]),
    ],
)
def test_few_other_pythons_are_tried_and_only_those_that_the_project_supports(requires, files, others):
    found = interpreters.alternative_versions(project_of({}, files), requires, [], "3.12.15")
    assert [version.rpartition(".")[0] for version in found] == others
