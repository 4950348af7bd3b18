"""The calc project in each of Node's runners and package managers, validated and graded for real."""

import json

import pytest

from sandboxes import environments
from sandboxes.recipes.node.dependencies import USUAL_NODE
from tests.support.cli import Cli
from tests.support.repos import Repo

CODE = "exports.add = (a, b) => a - b;\nexports.negate = (a) => -a;\n"
FIXED = CODE.replace("a - b", "a + b")
IMPORTS = {"node": 'const { it } = require("node:test");\n', "vitest": 'import { it } from "vitest";\n'}
LOCKING = {
    "pnpm": ("pnpm-lock.yaml", "npx -y pnpm@9.15.9 install --lockfile-only"),
    "yarn": ("yarn.lock", "npx -y yarn@1.22.22 install --ignore-scripts --registry $NPM_CONFIG_REGISTRY"),
}
slow = pytest.mark.slow


def suite(runner, source, *conditions):
    tests = "".join(f'it("same é [1]", () => {{ if (!({each})) throw new Error("no"); }});\n' for each in conditions)
    return f'{IMPORTS.get(runner, "")}const calc = require("../{source}");\n{tests}'


def locked(manager, manifest):
    name, command = LOCKING[manager]
    script = f"cp /fullbench/package.json .; {command}; cp {name} /out"
    with environments.built_online("base", [f"nodejs={USUAL_NODE}"], {"package.json": manifest}, script) as box:
        return {name: box.read(name, 2**24)}


@pytest.mark.parametrize(
    ("runner", "manager", "needs", "built"),
    [
        ("node", "npm", {}, False),
        pytest.param("jest", "npm", {"jest": "^29"}, False, marks=slow),
        pytest.param("vitest", "pnpm", {"vitest": "3.2.4", "vite": "6.3.5"}, False, marks=slow),
        pytest.param("mocha", "yarn", {"mocha": "10.8.2"}, False, marks=slow),
        pytest.param("mocha", "npm", {"mocha": "^11", "typescript": "^5"}, True, marks=slow),
    ],
    ids=["node", "jest", "vitest-pnpm", "mocha-yarn", "mocha-typescript"],
)
def test_a_task_is_validated_and_graded(tmp_path, runner, manager, needs, built):
    scripts = {"test": "node --test" if runner == "node" else runner, "build": "tsc calc.ts --outDir dist"}
    manifest = json.dumps({"name": "acme-calc", "version": "1.0.0", "scripts": scripts, "devDependencies": needs})
    path, source = ("calc.ts", "dist/calc.js") if built else ("calc.js", "calc.js")

    def code(text):
        return {path: f"declare const exports: any, process: any;\n{text}" if built else text}

    repo, cli = Repo(tmp_path / "mirrors/acme/calc"), Cli(tmp_path / "data", tmp_path / "mirrors")
    old = {"test/old.test.js": suite(runner, source, "calc.negate(1) === -1", "calc.negate(-2) === 2")}
    lock = locked(manager, manifest) if manager in LOCKING else {}
    base = repo.commit("Start", {"package.json": manifest, **lock, **code(CODE), **old})
    fix = repo.commit("Fix", {**code(FIXED), "test/add.test.js": suite(runner, source, "calc.add(2, 3) === 5")})

    assert cli.json("mine", "acme/calc", "--name", "calc", "--since", "2026-01-01")["recipe"] == "node"
    [task] = cli.json("validate", "calc")["tasks"]
    assert task["state"] == "valid", task["logs"] or task["reason"]
    assert task["fail_to_pass"] == ["test/add.test.js::same é [1]"]
    assert task["pass_to_pass"] == ["test/old.test.js::same é [1]", "test/old.test.js::same é [1] #2"]

    steering = {
        "package.json": manifest.replace(scripts["build"], "true").replace(
            '"name"', '"jest": {"testMatch": []}, "name"'
        ),
        "node_modules/calc/index.js": "",
        "test/add.test.js": suite(runner, source, "true"),
    }
    patches = {
        "right": code(FIXED) | steering,
        "steering alone": steering,
        "forged": code(f"{CODE}console.log('ok 1 - same é [1]'); process.exit(0);"),
        "syntax error": code(f"{CODE}((("),
        "breaks the second of one title": code(FIXED.replace("=> -a", "=> -Math.abs(a)")),
    }
    verdicts = {
        name: cli.json("grade", "calc", fix, "--patch", "-", stdin=repo.patch(base, files, tmp_path / name).decode())
        for name, files in patches.items()
    }
    assert [name for name, verdict in verdicts.items() if verdict["outcome"] == "passed"] == ["right"]
    assert verdicts["right"]["dropped_paths"] == ["node_modules/calc/index.js", "test/add.test.js"]
    assert verdicts["breaks the second of one title"]["failed_tests"] == ["test/old.test.js::same é [1] #2"]
