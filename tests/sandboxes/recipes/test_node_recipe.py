"""What the node recipe reads from a project's files."""

import json
from datetime import date

import pytest

from sandboxes.harness import Environment, path_matcher
from sandboxes.recipes import RECIPES, detect_recipe
from sandboxes.recipes.node import builds, dependencies, layout, scripts
from sandboxes.recipes.protocol import FallbackCause
from tests.sandboxes.recipes.projects import changed_project, project

NODE = RECIPES["node"]


def package(extra=None, **fields):
    """Returns the files of a project whose package.json has these fields."""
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
    ("package_scripts", "name", "arguments"),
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
def test_the_runner_and_its_options_come_from_the_scripts(package_scripts, name, arguments):
    runner = scripts.find_runner(package(scripts=package_scripts))
    assert runner.name == name
    assert list(runner.arguments) == arguments


def test_a_workspace_runs_its_own_tests_unless_the_root_runs_them_all():
    workspace_files = {
        "packages/a/package.json": json.dumps({"scripts": {"test": "TZ=UTC npm run unit", "unit": "jest"}})
    }
    delegated = package(workspace_files, workspaces=["packages/*"], scripts={"test": "pnpm -r test"})
    runner = scripts.find_runner(delegated, ["packages/a/x.test.js"])
    assert runner.name == "jest"
    assert runner.folder == "packages/a/"
    assert runner.variables["TZ"] == "UTC"
    runner = scripts.find_runner(
        package(workspace_files, workspaces=["packages/*"], scripts={"test": "vitest"}), ["packages/a/x.test.js"]
    )
    assert runner.name == "vitest"
    assert runner.folder == ""


def test_what_the_runner_is_told_to_load_is_protected():
    settings_files = {
        "package.json": json.dumps({"jest": {"setupFiles": ["<rootDir>/a.js"]}}),
        ".mocharc.yml": "require: lib/b",
    }
    files = project(settings_files | dict.fromkeys(["a.js", "lib/b.js", "c.cjs", "index.js"], "")).after
    is_protected = path_matcher(layout.protected_patterns(files, "", ["--require", "./c"]))
    assert sorted(filter(is_protected, files)) == [".mocharc.yml", "a.js", "c.cjs", "lib/b.js"]


def test_a_build_runs_only_when_the_tests_need_one():
    package_scripts = {"build": "tsc", "test": "mocha"}
    assert builds.required_build_command(package({"a.test.js": "require('./src/a')"}, scripts=package_scripts)) == ""
    assert (
        builds.required_build_command(package({"test/a.test.js": "require('../dist/a')"}, scripts=package_scripts))
        == "cd ./ && npm run build"
    )
    assert (
        builds.required_build_command(package(scripts=package_scripts | {"pretest": "npm run build"}))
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
    assert NODE.interface_notes(project(after, {"a.ts": ""}), ["a.ts"], ["a.test.ts"]) == [
        "`a.ts`: `function clamp(value: number)`",
        "`a.ts` uses the text `out of range: {}`",
    ]


def test_interface_notes_name_exports_and_options():
    after = {
        "a.js": "const clampTo = (n, options) => options.roundDown && Math.floor(n);\nmodule.exports = { f, clampTo };\n",
        "a.test.js": "const { clampTo } = require('./a');\nclampTo(Math.PI, { roundDown: true });\n",
    }
    assert NODE.interface_notes(project(after, {"a.js": "module.exports = { f };"}), ["a.js"], ["a.test.js"]) == [
        "`a.js` exports `clampTo`",
        "`a.js` reads the option `roundDown`",
    ]


@pytest.mark.parametrize(
    ("before", "after", "needs_base_packages"),
    [
        ({"ms": "^2.0.0"}, {"ms": "^2.1.0"}, False),
        ({"ms": "^2"}, {"ms": "^2", "debug": "^4"}, False),
        ({"ms": "^1"}, {"ms": "^2"}, True),
        ({"ms": "^2", "debug": "^4"}, {"ms": "^2"}, True),
    ],
    ids=["raised floor", "added package", "moved range", "dropped package"],
)
def test_the_base_tree_gets_its_own_packages_only_if_the_fix_s_would_not_serve_it(before, after, needs_base_packages):
    old, new = (json.dumps({"scripts": {"test": "jest"}, "dependencies": packages}) for packages in (before, after))
    declared = NODE.declared_dependencies(project({"package.json": new}, {"package.json": old}))
    assert (declared.base is not None) == needs_base_packages


@pytest.mark.parametrize("lock_name", ["", "package-lock.json", "npm-shrinkwrap.json"])
def test_releases_of_a_project_share_an_environment_until_a_dependency_changes(lock_name):
    def declared(version, ms_version):
        manifest = {"version": version, "scripts": {"test": "jest"}, "dependencies": {"ms": ms_version}}
        lock = {"version": version, "packages": {"": {"version": version}, "node_modules/ms": {"version": ms_version}}}
        files = {"package.json": json.dumps(manifest)} | ({lock_name: json.dumps(lock)} if lock_name else {})
        return NODE.declared_dependencies(project(files, files))

    assert declared("1.0.0", "2.1.2") == declared("1.1.0", "2.1.2")
    assert declared("1.0.0", "2.1.2") != declared("1.0.0", "2.1.3")


def test_a_workspace_s_version_decides_the_environment_since_ranges_are_matched_against_it():
    def declared(version):
        files = {
            "package.json": json.dumps({"workspaces": ["a"], "scripts": {"test": "jest"}}),
            "a/package.json": json.dumps({"name": "a", "version": version}),
        }
        return NODE.declared_dependencies(project(files, files))

    assert declared("1.0.0") != declared("2.0.0")


@pytest.mark.parametrize(
    ("test_script", "cause", "is_tried"),
    [
        ("jest", FallbackCause.FIX_FAILS, True),
        ("npm run build && jest", FallbackCause.FIX_FAILS, False),
        ("npm run build && jest", FallbackCause.SET_UP_FAILS, True),
        ("jest", FallbackCause.NOTHING_FAILS, False),
    ],
)
def test_a_build_that_may_fail_is_tried_unless_the_same_build_has_succeeded(test_script, cause, is_tried):
    files = {"package.json": json.dumps({"scripts": {"build": "babel src", "test": test_script}})}
    environment = Environment(image="base", toolchains=(), build_toolchains=(), lock={}, script="true")
    harnesses = list(NODE.fallback_harnesses(project(files, files), environment, cause))
    is_told = any("exit status is ignored" in harness.advice for harness in harnesses)
    assert is_told == (cause == FallbackCause.SET_UP_FAILS)
    assert any("npm run build) || true" in harness.set_up for harness in harnesses) == is_tried


def test_a_package_that_was_withdrawn_is_dropped_from_the_lock_and_named():
    manifest = {"devDependencies": {"is-number": "7.0.0", "left-pad": "1.3.99"}}
    lock = {"packages": {"": manifest, "node_modules/is-number": {}, "node_modules/left-pad": {}}}
    files = {
        "package.json": json.dumps(manifest | {"scripts": {"test": "jest"}}),
        "package-lock.json": json.dumps(lock),
    }
    environment = NODE.resolve_environment(project(files, files))
    log = "npm error 404 Not Found - GET https://registry.example.org/left-pad/-/left-pad-1.3.99.tgz"
    relaxed = NODE.drop_unfetchable(environment, log)
    assert relaxed.lock["left-out.txt"] == "left-pad"
    assert "left-pad" not in relaxed.lock["files.json"]
    assert "is-number" in relaxed.lock["files.json"]
    assert NODE.drop_unfetchable(environment, "npm error something else") is None


def test_a_file_that_is_only_named_like_a_test_is_not_protected():
    files = project({"src/ab-test.js": "exports.pick = 1;", "src/a-test.js": "it('works', () => {});"}).after
    assert list(filter(path_matcher(layout.protected_patterns(files, "", [])), [*files, "src/split-test.js"])) == [
        "src/a-test.js"
    ]


@pytest.mark.parametrize("fields", [{"bin": {"calc-add": "cli.js"}}, {"name": "@acme/calc-add", "bin": "cli.js"}])
def test_the_interface_notes_name_a_new_bin_that_a_test_runs(fields):
    after = {"package.json": json.dumps(fields), "a.test.js": "execSync('npx calc-add 1')"}
    notes = RECIPES["node"].interface_notes(changed_project({"package.json": "{}"}, after), [], ["a.test.js"])
    assert notes == ["`calc-add` is a new command in the `bin` of `package.json`, and runs `cli.js`"]


@pytest.mark.parametrize(
    ("command", "name"),
    [("tap --jobs=2", "tap"), ("xo && c8 ava", "ava"), ("mocha --reporter tap", "mocha"), ("tape -R tap", None)],
)
def test_tap_and_ava_are_found_in_the_test_script(command, name):
    assert getattr(scripts.find_runner(package(scripts={"test": command})), "name", None) == name


@pytest.mark.parametrize(
    ("package_scripts", "calls"),
    [
        (
            {"pretest": "npm run compile -- -p test.json", "compile": "tsc", "test": "mocha out/test"},
            [("-p", "test.json")],
        ),
        ({"test": "tsc -b && node --test out/"}, [("-b",)]),
        ({"build": "tsc", "test": "ava out/test/*.js"}, [()]),
        ({"test": "tsc && mocha -r ts-node/register test/*.ts"}, []),
        ({"test": "tsc && jest --testPathIgnorePatterns=x"}, []),
        ({"test": "tsc --noEmit && vitest"}, []),
    ],
)
def test_tests_are_compiled_only_for_a_runner_that_is_given_the_output(package_scripts, calls):
    sources = {"tsconfig.json": '{"compilerOptions": {"outDir": "./out"}}', "test/a.test.ts": ""}
    files = package(sources, scripts=package_scripts)
    assert [call.words for call in builds.calls_that_compile_tests(files, [scripts.find_runner(files)])] == calls


def test_a_compiler_that_the_test_script_calls_directly_is_the_build():
    files = package({"test/a.test.js": "require('../build/a')"}, scripts={"pretest": "rimraf build && tsc -p a.json"})
    assert builds.required_build_command(files) == "cd ./ && tsc -p a.json"
