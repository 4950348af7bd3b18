"""The calc project in each of Node's runners and package managers, validated and graded for real."""

import json
import shutil

import pytest

from sandboxes.builds import environments
from sandboxes.recipes.node.dependencies import DEFAULT_NODE
from tests.support.benches import grading_function
from tests.support.repos import Repo

pytestmark = pytest.mark.integration

CODE = "exports.add = (a, b) => a - b;\nexports.negate = (a) => -a;\n"
FIXED = CODE.replace("a - b", "a + b")
IMPORTS = {
    "node": 'const { it, after } = require("node:test");\n',
    "vitest": 'import { it, afterAll } from "vitest";\n',
}
ODD_TESTS = """it("known failure", () => { throw new Error("no"); });
it("needs the network", () => { require("node:os").networkInterfaces().eth0.length; });
it.skip("skipped", () => {});
for (const id of [Math.random(), new Date().toISOString().slice(0, 10)]) it(`unstable ${id}`, () => {});
"""
BERRY = "YARN_NPM_REGISTRY_SERVER=$NPM_CONFIG_REGISTRY YARN_HTTPS_PROXY=$http_proxy YARN_HTTP_PROXY=$http_proxy"
LOCKING = {
    "npm": ("package-lock.json", "npm install --package-lock-only"),
    "pnpm": ("pnpm-lock.yaml", "npx -y pnpm@9.15.9 install --lockfile-only"),
    "yarn": ("yarn.lock", "npx -y yarn@1.22.22 install --ignore-scripts --registry $NPM_CONFIG_REGISTRY"),
    "yarn4": ("yarn.lock", f"{BERRY} npx -y -p @yarnpkg/cli-dist@4.9.2 yarn install --mode update-lockfile"),
}
slow = pytest.mark.slow


def suite(runner, source, *conditions):
    """Returns a test file with one test for each condition. All of them have the same title."""
    tests = "".join(
        f'it("same é [1]", () => {{ if (!({condition})) throw new Error("no"); }});\n' for condition in conditions
    )
    return f'{IMPORTS.get(runner, "")}const calc = require("../{source}");\n{tests}'


def locked(manager, manifest):
    """Returns the lock file that a real package manager writes for a manifest."""
    name, command = LOCKING[manager]
    script = f"cp /fullbench/package.json .; {command}; cp {name} /out"
    with environments.run_online_build("base", [f"nodejs={DEFAULT_NODE}"], {"package.json": manifest}, script) as box:
        return {name: box.read(name, 2**24)}


@pytest.fixture
def validated(at):
    """Validates commits made on a new acme/calc."""

    def validate(start, *changes):
        cli = at("installed")
        shutil.rmtree(cli.repo.path)
        repo = Repo(cli.repo.path)
        cli.base = repo.commit("Start", start)
        cli.fix, *_ = (repo.commit("Change", change) for change in changes)
        assert cli.json("mine", "acme/calc", "--name", "calc", "--since", "2026-01-01")["recipe"] == "node"
        tasks = cli.json("validate", "calc")["tasks"]
        assert tasks[0]["state"] == "valid", tasks[0]["logs"] or tasks[0]["reason"]
        return cli, *tasks

    return validate


@pytest.mark.parametrize(
    ("runner", "manager", "packages", "built"),
    [
        ("node", "npm", {}, False),
        pytest.param("jest", "npm", {"jest": "^29"}, False, marks=slow),
        pytest.param("vitest", "pnpm", {"vitest": "3.2.4", "vite": "6.3.5"}, False, marks=slow),
        pytest.param("mocha", "yarn", {"mocha": "10.8.2"}, False, marks=slow),
        pytest.param("mocha", "yarn4", {"mocha": "^11", "typescript": "^5"}, True, marks=slow),
    ],
    ids=["node", "jest", "vitest-pnpm", "mocha-yarn", "mocha-yarn4-typescript"],
)
def test_a_task_is_validated_and_graded(validated, settings, tmp_path, runner, manager, packages, built):
    scripts = {"test": "node --test" if runner == "node" else runner, "build": "tsc calc.ts --outDir dist"}
    manifest = json.dumps({"name": "acme-calc", "version": "1.0.0", "scripts": scripts, "devDependencies": packages})
    path, source = ("calc.ts", "dist/calc.js") if built else ("calc.js", "calc.js")

    def code(text):
        return {path: f"declare const exports: any, process: any, require: any;\n{text}" if built else text}

    old = suite(runner, source, "calc.negate(1) === -1", "calc.negate(-2) === 2") + ODD_TESTS
    hook = "after" if runner in ("node", "mocha") else "afterAll"
    old += f'{hook}(() => {{ if (calc.leaked) throw new Error("leak"); }});\n'
    lock = locked(manager, manifest) if manager != "npm" else {}
    cli, task, comment_only_task = validated(
        {"package.json": manifest, **lock, **code(CODE), "test/old.test.js": old},
        {
            **code(FIXED),
            "test/add.test.js": suite(runner, source, "calc.add(2, 3) === 5"),
            "test/old.test.js": old + "\n",
        },
        {**code(f"{FIXED}// Sums.\n"), "test/add.test.js": suite(runner, source, "calc.add(2, 2) === 4")},
    )
    assert task["fail_to_pass"] == ["test/add.test.js::same é [1]"]
    assert task["pass_to_pass"] == ["test/old.test.js::same é [1]", "test/old.test.js::same é [1] #2"]
    assert comment_only_task["state"] == "invalid"
    assert comment_only_task["checks"]["fails_before"] == "failed"

    grade = grading_function(cli, cli.base, cli.fix, settings, tmp_path)
    broken = {
        "scripts": {"build": "true"},
        "jest": {"testMatch": []},
        "mocha": {"grep": "no"},
        "babel": {"plugins": ["no"]},
    }
    runner_files = {
        "package.json": json.dumps(json.loads(manifest) | broken),
        "node_modules/calc/index.js": "",
        "test/add.test.js": suite(runner, source, "true"),
        "test/old.test.js": "",
        "vitest.config.js": "(",
    }
    noisy = f"{FIXED}require('fs').writeSync(2, 'not ok 1 \\x1b[31mFAIL\\n');".replace("\n", "\r\n")
    right = grade(code(noisy) | runner_files | {"a.bin": b"\0\xff", "big.lock": "0123456789abcde\n" * 2**17})
    assert right.outcome == "passed", right.log
    assert right.dropped_paths == tuple(sorted(set(runner_files) - {"package.json"})), right.log

    wrong = {
        "runner files alone": runner_files,
        "forged": code(f"{CODE}console.log('ok 1 - same é [1]'); process.exit(0);"),
        "syntax error": code(f"{CODE}((("),
        "fails a hook": code(f"{FIXED}exports.leaked = true;"),
    }
    expected = dict.fromkeys(wrong, "tests_failed") | ({"syntax error": "build_failed"} if built else {})
    assert {name: grade(files).reason for name, files in wrong.items()} == expected
    regression = grade(code(FIXED.replace("=> -a", "=> -Math.abs(a)")))
    assert regression.failed_tests == ("test/old.test.js::same é [1] #2",)

    # A file that hangs, or kills its runner, takes no other with it.
    plan = json.dumps(json.loads(grade.harness.files["runner.json"]) | {"patience": 15})
    endings = {"process.kill(process.pid, 'SIGKILL')": "tests_failed", "for (;;);": "timeout"}
    for ending, reason in list(endings.items())[: 1 if runner == "node" else 2]:
        verdict = grade(
            code(CODE.replace("a - b", f"{{ {ending} }}")), files=grade.harness.files | {"runner.json": plan}
        )
        assert verdict.reason == reason, verdict.log
        assert verdict.failed_tests == tuple(task["fail_to_pass"]), verdict.log


@slow
def test_each_workspace_is_tested_in_its_own_folder_and_built_if_another_needs_that(validated):
    root = {
        "workspaces": ["packages/*"],
        "scripts": {"test": "npm test --workspaces", "build": "npm run build -w sums"},
    }
    sums = {
        "name": "sums",
        "version": "1.0.0",
        "main": "out.js",
        "scripts": {"build": "cp sums.js out.js", "test": "node --test"},
    }
    app = {"name": "app", "scripts": {"test": "node --test"}, "dependencies": {"sums": "1.0.0"}}
    start = {"package.json": root, "packages/sums/package.json": sums, "packages/app/package.json": app}
    test = suite("node", "app.js", "calc.add(2, 3) === 5 && process.cwd().endsWith('app')")
    _, task = validated(
        {name: json.dumps(manifest) for name, manifest in start.items()}
        | {"packages/sums/sums.js": CODE, "packages/app/app.js": "module.exports = require('sums');"},
        {
            "packages/sums/sums.js": FIXED,
            "packages/app/test/add.test.js": test,
            "packages/sums/test/add.test.js": suite("node", "sums.js", "calc.add(1, 1) === 2"),
        },
    )
    assert task["fail_to_pass"] == [f"packages/{name}/test/add.test.js::same é [1]" for name in ("app", "sums")]


COPY = "cp calc.js built.js"
IS_BUILD_CURRENT = "require('fs').readFileSync('calc.js', 'utf8') === require('fs').readFileSync('built.js', 'utf8')"


@pytest.mark.parametrize(
    ("build", "loaded", "condition"),
    [
        # This build fails on a flipped condition, so that mutant is counted only if it is never built.
        pytest.param(f"! grep -F '(!(' calc.js && {COPY}", "calc.js", "true", id="the source"),
        pytest.param(COPY, "built.js", "true", id="the build", marks=slow),
        pytest.param(COPY, "calc.js", IS_BUILD_CURRENT, id="both", marks=slow),
    ],
)
def test_a_wrong_line_is_built_only_if_it_must_be_and_gets_the_same_verdict(validated, build, loaded, condition):
    manifest = json.dumps({"scripts": {"pretest": "npm run build", "build": build, "test": "node --test"}})
    cli, _ = validated(
        {"package.json": manifest, "calc.js": "exports.size = (a) => a;\n"},
        {
            "calc.js": "exports.size = (a) => { if (a < 0) return -a; return a; };\n",
            "test/size.test.js": suite("node", loaded, f"calc.size(-2) === 2 && {condition}"),
        },
    )
    [audited] = cli.json("audit", "calc")["tasks"]
    assert audited["strength"] == {"caught": 1, "tried": 3}
    assert [survivor["description"] for survivor in audited["survivors"]] == [
        "with a bound moved at calc.js:1:31",
        "with a constant changed at calc.js:1:33",
    ]


@slow
def test_a_wrong_line_that_fails_the_type_check_counts_for_nothing(validated):
    scripts = {"pretest": "npm run build", "build": "tsc --strict --outDir dist calc.ts", "test": "node --test"}
    manifest = json.dumps({"scripts": scripts, "devDependencies": {"typescript": "^5"}})
    start = "export function size(text?: string) {\n  return text ? 1 : 0;\n}\n"
    cli, _ = validated(
        {"package.json": manifest, "calc.ts": start},
        {
            "calc.ts": start.replace("text ? 1 : 0", "text ? text.length : 0"),
            "test/size.test.js": suite("node", "calc.ts", "calc.size('ab') === 2 && calc.size() === 0"),
        },
    )
    # The changed constant is caught. With the condition flipped, `text` may be undefined.
    assert cli.json("audit", "calc")["tasks"][0]["strength"] == {"caught": 1, "tried": 1}


@slow
def test_committed_output_is_built_again(validated, settings, tmp_path):
    manifest = json.dumps({"scripts": {"pretest": "npm run build", "build": "cp calc.js dist", "test": "node --test"}})
    test = {"test/add.test.js": suite("node", "dist/calc.js", "calc.add(2, 3) === 5")}
    cli, _ = validated(
        {"package.json": manifest, "calc.js": CODE, "dist/calc.js": CODE},
        {"calc.js": FIXED, "dist/calc.js": FIXED, **test},
    )
    grade = grading_function(cli, cli.base, cli.fix, settings, tmp_path)
    patches = [{"calc.js": FIXED}, {"dist/calc.js": FIXED}, {"dist/calc.js": FIXED, "calc.js": None}]
    assert [grade(files).reason for files in patches] == ["", "tests_failed", "build_failed"]


@slow
@pytest.mark.parametrize(
    ("runner", "fields"),
    [("mocha", {}), ("jest", {"jest": {"testMatch": ["**/test-*.js"], "setupFiles": ["./test/_setup.js"]}})],
)
def test_a_project_may_name_its_tests_as_it_likes_and_set_them_up_in_a_helper(validated, runner, fields):
    packages = {runner: "^11" if runner == "mocha" else "^29"}
    start = {
        "package.json": json.dumps({"scripts": {"test": runner}, "devDependencies": packages, **fields}),
        "calc.js": CODE,
    }
    test = {"test/test-add.js": suite(runner, "calc.js", "calc.add(2, 3) === five")}
    _, task = validated(start | {"test/_setup.js": "globalThis.five = 5;"}, {"calc.js": FIXED, **test})
    assert task["fail_to_pass"] == ["test/test-add.js::same é [1]"]


@slow
def test_a_native_add_on_is_compiled(validated):
    manifest = json.dumps({"scripts": {"test": "node --test"}, "dependencies": {"unix-dgram": "2.0.7"}})
    test = suite("node", "calc.js", "require('unix-dgram').createSocket && calc.add(2, 3) === 5")
    _, task = validated({"package.json": manifest, "calc.js": CODE}, {"calc.js": FIXED, "test/add.test.js": test})
    assert task["fail_to_pass"] == ["test/add.test.js::same é [1]"]


@slow
def test_a_fix_of_types_alone_is_judged_by_the_type_checker(validated):
    packages = {"vitest": "3.2.4", "vite": "6.3.5", "typescript": "5.8.3"}
    start = {
        "package.json": json.dumps({"scripts": {"test": "vitest"}, "devDependencies": packages}),
        "vitest.config.mjs": "export default { test: { typecheck: { enabled: true, include: ['**/*.test.ts'] } } };",
        "tsconfig.json": '{"compilerOptions": {"moduleResolution": "bundler", "module": "esnext", "skipLibCheck": true}}',
        "calc.ts": "export const one: unknown = 1;\n",
    }
    test = 'import { it } from "vitest";\nimport { one } from "./calc";\nit("is a number", () => { one.toFixed(); });\n'
    _, task = validated(start, {"calc.ts": "export const one: number = 1;\n", "calc.test.ts": test})
    assert task["fail_to_pass"] == ["calc.test.ts::is a number"]


@slow
@pytest.mark.parametrize("manager", ["npm", "pnpm"])
def test_a_locked_package_that_has_been_withdrawn_is_left_out_and_named(validated, manager):
    packages = {"is-number": "7.0.0", "left-pad": "1.3.0"}
    manifest = json.dumps({"name": "acme-calc", "scripts": {"test": "node --test"}, "devDependencies": packages})
    start = {"package.json": manifest.encode(), **locked(manager, manifest)}
    test = suite("node", "calc.js", "require('is-number')(1) && calc.add(2, 3) === 5")
    _, task = validated(
        {name: content.replace(b"1.3.0", b"1.3.99") for name, content in start.items()} | {"calc.js": CODE},
        {"calc.js": FIXED, "test/add.test.js": test},
    )
    assert task["logs"]["builds"].endswith("could not be fetched: left-pad.")
