import json
from datetime import date

import pytest

from sandboxes.harness import path_matcher
from sandboxes.recipes import RECIPES, detect_recipe
from sandboxes.recipes.node import dependencies, layout, scripts
from tests.sandboxes.recipes.test_python_recipe import project

NODE = RECIPES["node"]


def package(extra=None, **fields):
    return project({"package.json": json.dumps(fields), **(extra or {})}).after


@pytest.mark.parametrize(
    ("kind", "paths"),
    [
        ("test", "test/a.js src/a.test.ts src/__tests__/b.tsx test/fixtures/a.md a.spec.mjs src/__snapshots__/a.snap"),
        (
            "code",
            "index.js lib/a.cjs packages/x/src/a.ts typings/index.d.ts src/latest.js src/app.config.ts src/docs/a.js",
        ),
        (
            "other",
            "README.md package.json docs/a.js packages/docs/src/a.ts jest.config.js .github/a.js examples/a.test.js",
        ),
    ],
)
def test_files_are_classified(kind, paths):
    assert {path: NODE.classify(path) for path in paths.split()} == dict.fromkeys(paths.split(), kind)


def test_the_recipe_with_the_most_code_is_suggested():
    assert detect_recipe(["package.json", "a.js", "b.js", "tool.py"]).name == "node"
    assert detect_recipe(["package.json", "a.js", "b.py", "c.py"]).name == "python"


@pytest.mark.parametrize(
    ("given", "name", "arguments"),
    [
        (
            {"test": "npm run lint && yarn unit", "lint": "eslint .", "unit": "npx jest -c a.json --coverage"},
            "jest",
            ["-c", "a.json"],
        ),
        (
            {"test": "c8 mocha --require ts-node/register --reporter dot 'test/**'"},
            "mocha",
            ["--require", "ts-node/register", "--reporter", "dot", "test/**"],
        ),
        ({"test": "node --import=tsx --test test/*.ts"}, "node", ["--import=tsx"]),
        ({"test": "tsx --test"}, "node", ["--import=tsx"]),
        ({"test": "npm test", "test:unit": "vitest run --globals --coverage"}, "vitest", ["--globals"]),
    ],
)
def test_the_runner_and_its_options_come_from_the_scripts(given, name, arguments):
    runner = scripts.find_runner(package(scripts=given))
    assert (runner.name, list(runner.arguments)) == (name, arguments)


def test_a_workspace_runs_its_own_tests_unless_the_root_runs_them_all():
    own = {"packages/a/package.json": json.dumps({"scripts": {"test": "TZ=UTC npm run unit", "unit": "jest"}})}
    delegated = package(own, workspaces=["packages/*"], scripts={"test": "pnpm -r test"})
    runner = scripts.find_runner(delegated, ["packages/a/x.test.js"])
    assert (runner.name, runner.folder, runner.variables["TZ"]) == ("jest", "packages/a/", "UTC")
    runner = scripts.find_runner(
        package(own, workspaces=["packages/*"], scripts={"test": "vitest"}), ["packages/a/x.test.js"]
    )
    assert (runner.name, runner.folder) == ("vitest", "")


def test_what_the_runner_is_told_to_load_is_protected():
    given = {"package.json": json.dumps({"jest": {"setupFiles": ["<rootDir>/a.js"]}}), ".mocharc.yml": "require: lib/b"}
    files = project(given | dict.fromkeys(["a.js", "lib/b.js", "c.cjs", "index.js"], "")).after
    is_protected = path_matcher(layout.protected_patterns(files, "", ["--require", "./c"]))
    assert sorted(filter(is_protected, files)) == [".mocharc.yml", "a.js", "c.cjs", "lib/b.js"]


def test_a_build_runs_only_when_the_tests_need_one():
    given = {"build": "tsc", "test": "mocha"}
    assert scripts.required_build_command(package({"a.test.js": "require('./src/a')"}, scripts=given)) == ""
    assert (
        scripts.required_build_command(package({"test/a.test.js": "require('../dist/a')"}, scripts=given))
        == "cd ./ && npm run build"
    )
    assert (
        scripts.required_build_command(package(scripts=given | {"pretest": "npm run build"}))
        == "cd ./ && npm run build"
    )


@pytest.mark.parametrize(
    ("engines", "nvmrc", "year", "major"),
    [
        ("", "", 2026, 22),
        (">=24.1", "", 2026, 24),
        ("^18.17 || ^20", "", 2026, 20),
        (">= 12", "v20.1", 2026, 20),
        ("", "", 2023, 18),
    ],
)
def test_the_interpreter_is_one_that_the_project_supported(engines, nvmrc, year, major):
    declared = dependencies.read_declared(package({".nvmrc": nvmrc}, engines={"node": engines}), date(year, 3, 1))
    assert declared.node.startswith(f"{major}.")


def test_interface_notes_name_what_the_tests_use_and_no_more():
    after = {
        "a.ts": "export function clamp(value: number) {\n  const inner = 1;\n  throw new Error(`out of range: ${value}`);\n}\nfunction unused() {}\n",
        "a.test.ts": "const inner = () => clamp(9);\nexpect(inner).toThrow('out of range: 9');\n",
    }
    assert NODE.interface(project(after, {"a.ts": ""}), ["a.ts"], ["a.test.ts"]) == [
        "`a.ts`: `function clamp(value: number)`",
        "`a.ts` uses the text `out of range: {}`",
    ]


def test_interface_notes_name_exports_and_options():
    after = {
        "a.js": "const clampTo = (n, options) => options.roundDown && Math.floor(n);\nmodule.exports = { f, clampTo };\n",
        "a.test.js": "const { clampTo } = require('./a');\nclampTo(Math.PI, { roundDown: true });\n",
    }
    assert NODE.interface(project(after, {"a.js": "module.exports = { f };"}), ["a.js"], ["a.test.js"]) == [
        "`a.js` exports `clampTo`",
        "`a.js` reads the option `roundDown`",
    ]


def test_a_file_that_is_only_named_like_a_test_is_not_protected():
    files = project({"src/ab-test.js": "exports.pick = 1;", "src/a-test.js": "it('works', () => {});"}).after
    assert list(filter(path_matcher(layout.protected_patterns(files, "", [])), [*files, "src/split-test.js"])) == [
        "src/a-test.js"
    ]
