"""Commits that change what the project needs or installs, and commits that show only on another interpreter."""

import json
import shutil

import pytest

from tests.benchmarks.tasks.validation.test_node_tasks import locked
from tests.support.calc import check
from tests.support.repos import Repo

pytestmark = pytest.mark.integration

slow = pytest.mark.slow
BROKEN = "def add(a, b):\n    return a - b\n"
FIXED = BROKEN.replace("-", "+")
ADD_TEST = {"tests/test_add.py": check("calc", "calc.add(2, 3) == 5")}
OLD_TEST = {"tests/test_old.py": check("calc", "calc.add(2, 0) == 2")}
COMMANDS_SETTINGS = """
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
        base = repo.commit("Start", start)
        fix = repo.commit("Make addition give the sum of its arguments", change)
        (tmp_path / "settings.yaml").write_text(settings)
        arguments = (repo.path, "--settings-file", tmp_path / "settings.yaml") if settings else ("acme/calc",)
        cli.json("mine", *arguments, "--name", "calc", "--since", "2026-01-01")
        [task] = cli.json("validate", "calc")["tasks"]
        assert task["state"] == "valid", task["logs"] or task["reason"]

        def grade(files):
            patch = repo.patch(base, files, tmp_path / str(len(list(tmp_path.iterdir()))))
            return cli.json("grade", "calc", fix, "--patch", "-", stdin=patch.decode())["outcome"]

        def run(command):
            return cli.run("enter", "calc", fix, "--", "sh", "-c", command).stdout.strip()

        return task | {"grade": grade, "run": run}

    return validate


@pytest.mark.parametrize("settings", ["", pytest.param(COMMANDS_SETTINGS, marks=slow)], ids=["python", "commands"])
def test_a_python_dependency_that_the_fix_replaces_is_there_for_both_trees(validated, settings):
    task = validated(
        {"requirements.txt": "six\n", "calc.py": f"import six\n{BROKEN}", **OLD_TEST},
        {"requirements.txt": "idna\n", "calc.py": f"import idna\n{FIXED}", **ADD_TEST},
        settings,
    )
    [deciding_test] = task["fail_to_pass"]
    assert "test_add" in deciding_test
    assert task["grade"]({"calc.py": f"import six\n{FIXED}"}) == "passed"


@slow
@pytest.mark.parametrize("settings", ["", COMMANDS_SETTINGS], ids=["python", "commands"])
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


def node_files(manager, packages, code, **fields):
    manifest = json.dumps({"name": "acme-calc", "scripts": {"test": "node --test"}, "dependencies": packages, **fields})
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


@pytest.mark.parametrize(("folder", "python"), [("lib", "3.12"), pytest.param("src", "3.8", marks=slow)])
def test_console_scripts_run_the_patched_code_under_a_backend_with_no_editable_build(validated, folder, python):
    script = "#!/usr/bin/env python\nprint('{}')\n"
    code = "{}\n\ndef main():\n    print(add(2, 3))\n"
    setup = f"""from setuptools import setup
setup(name="calc", version="1", packages=["calc"], package_dir={{"": "{folder}"}}, scripts=["bin/calc-hello"],
      python_requires="=={python}.*", entry_points={{"console_scripts": ["calc-add=calc:main"]}})
"""
    output = "subprocess.getoutput('calc-hello; ' + sys.executable.replace('python', 'calc-add'))"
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
        fix | {"tests/test_cli.py": check("subprocess, sys", f"{output}.split() == ['hello', '5']")},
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
