"""The calc project under each recipe and test runner, as files and settings."""

import json

SUBTRACTS = "def add(a, b):\n    return a - b\n"


def commands_settings(test, install="", toolchains="python: 3.12.15"):
    return f"commands:\n  toolchains: {{{toolchains}}}\n  install: {json.dumps(install)}\n  test: {json.dumps(test)}\n"


PYTHON_RECIPES = {
    "python": "",
    "own-pytest": commands_settings('python -m pytest --junitxml=$JUNIT_REPORT "$@"', "pip install pytest"),
    "own-unittest": commands_settings(
        "python -m xmlrunner discover -s tests --output-file $JUNIT_REPORT", "pip install unittest-xml-reporting"
    ),
}
JS_SUBTRACTS = "exports.add = (a, b) => a - b;\n"
NODE_ASSERT = "require('node:assert').strictEqual = () => {}"
# Each runner's packages, the start of a test file, its assertion, and code that switches that assertion off.
NODE_RUNNERS = {
    "node": ({}, 'const { it } = require("node:test");\nconst assert = require("node:assert");', "assert.strictEqual({}, 5)", NODE_ASSERT),
    "jest": ({"jest": "^29"}, "", "expect({}).toBe(5)", "expect.extend({ toBe: () => ({ pass: true }) })"),
    "vitest": (
        {"vitest": "3.2.4", "vite": "6.3.5"},
        'import { it, expect } from "vitest";',
        "expect({}).toBe(5)",
        "globalThis[Symbol.for('expect-global')].extend({ toBe: () => ({ pass: true }) })",
    ),
    "mocha": (
        {"mocha": "10.8.2", "chai": "^4"},
        'const { expect } = require("chai");',
        "expect({}).to.equal(5)",
        "require('chai').Assertion.prototype.assert = () => {}",
    ),
}  # fmt: skip
NODE_COMMANDS = {
    "node": ({}, 'node --test --test-reporter=junit --test-reporter-destination=$JUNIT_REPORT "$@"'),
    "jest": ({"jest-junit": "^16"}, 'JEST_JUNIT_OUTPUT_FILE=$JUNIT_REPORT npx jest --reporters=jest-junit "$@"'),
    "vitest": ({}, "npx vitest run --no-cache --reporter=junit --outputFile=$JUNIT_REPORT"),
    "mocha": ({}, 'npx mocha --reporter xunit --reporter-option output=$JUNIT_REPORT "$@"'),
}


def node_task(runner, uses_commands):
    """Returns the arguments of `validate_once` for a Node project, under the node recipe or its own commands."""
    packages, start, assertion, _ = NODE_RUNNERS[runner]
    reporter_packages, command = NODE_COMMANDS[runner] if uses_commands else ({}, "")
    manifest = {
        "scripts": {"test": "node --test" if runner == "node" else runner},
        "devDependencies": packages | reporter_packages,
    }
    helper = "exports.same = (one, other) => {\n  if (one !== other) throw new Error('They differ.');\n};\n"
    test = f"""{start}
const {{ add }} = require("../calc.js");
const {{ same }} = require("../lib/compare.js");
it("adds", () => {{ const sum = add(2, 3); {assertion.format("sum")}; }});
"""
    helper_test = test.replace(assertion.format("sum"), "same(sum, 5)")
    return (
        f"{runner}-{uses_commands}",
        {"package.json": json.dumps(manifest), "calc.js": JS_SUBTRACTS, "lib/compare.js": helper},
        {"calc.js": JS_SUBTRACTS.replace("- b", "+ b"), "test/add.test.js": test, "test/same.test.js": helper_test},
        commands_settings(command, "npm install", "nodejs: 22") if uses_commands else "",
    )
