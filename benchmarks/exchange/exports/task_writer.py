"""One task as a folder for Harbor or BenchFlow, and as a line for SWE-bench."""

import base64
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from importlib.resources import files as packaged
from typing import Any

import tomli_w

from benchmarks.exchange import task_files
from benchmarks.exchange.exports import build_context
from benchmarks.exchange.task_files import PROGRAM, File, Files
from benchmarks.runs.setups import prompts
from benchmarks.tasks.definitions import Blueprint, Definition
from fullbench.host.git import Change
from fullbench.util.values import Value, digest_of
from sandboxes.protocol import DEFAULT_VARIABLES, UID
from sandboxes.providers.table import PUBLIC_PROVIDERS
from sandboxes.workbench.git_trees import TreeStore

# With it, an import gives the very task again.
MANIFEST = "tests/fullbench.json"
TREE, HIDDEN, FIX = "environment/task/tree.tar.gz", "tests/hidden.patch", "solution/fix.patch"
# What looking at a folder, or running its scripts, leaves in it.
_LITTER = re.compile(r"/__pycache__/|/(\.DS_Store|Thumbs\.db|desktop\.ini|\._[^/]*)$")
_SOLVE = """#!/bin/sh
set -e
fix=$(cd "$(dirname "$0")" && pwd)/fix.patch
cd /work
GIT_DIR=/nonexistent git apply --whitespace=nowarn "$fix"
"""
_TEST = '#!/bin/sh\nexec /usr/bin/python3 -I "$(dirname "$0")/verifier.py" grade\n'
_EVALUATE = """#!/bin/bash
set -uxo pipefail
tests=$(mktemp -d)
base64 -d <<'END' | tar -xz -C "$tests"
{tests}END
: '>>>>> Start Test Output'
/usr/bin/python3 -I "$tests/verifier.py" tap
: '>>>>> End Test Output'
"""


class Manifest(Value):
    blueprint: Blueprint
    # Of the folder's other files, but for the instruction and task.toml. If it differs, someone has changed the task.
    digest: str
    date: datetime


@dataclass(frozen=True)
class Outgoing:
    name: str
    benchmark: str
    definition: Definition
    date: datetime
    agent_seconds: int
    # Where it came from, if others can have that.
    repository: str = ""
    base_commit: str = ""


def sealed_digest(files: Files) -> str:
    kept = {path: file for path, file in files.items() if path.startswith(("environment/", "tests/", "solution/"))}
    return task_files.digest(
        {path: file for path, file in kept.items() if path != MANIFEST and not _LITTER.search(path)}
    )


def line_digest(row: Mapping[str, Any]) -> str:
    return digest_of(
        [row[name] for name in ("patch", "test_patch", "problem_statement", "FAIL_TO_PASS", "PASS_TO_PASS")]
    )


def folder(task: Outgoing, trees: TreeStore, is_for_benchflow: bool) -> Files:
    blueprint, harness = task.definition.blueprint, task.definition.blueprint.harness
    variables = {**DEFAULT_VARIABLES, **harness.variables}

    def patch(changes: tuple[Change, ...]) -> File:
        return File(trees.diff(blueprint.base_tree, trees.with_changes(blueprint.base_tree, changes)))

    with trees.files(blueprint.base_tree) as base:
        tree = {path: File(base[path], entry.mode) for path, entry in base.entries.items()}
    for_set_up = {"set_up": harness.set_up, "variables": variables, "litter": harness.litter}
    plan = {name: value for name, value in harness.as_json().items() if name not in ("environment", "files")}
    deciding = {test: _in_tap(test) for test in (*blueprint.fail_to_pass, *blueprint.pass_to_pass)}
    plan |= {"variables": variables, "selection": blueprint.selection, "deciding": deciding}
    shared = {"verifier.py": _source(__package__, "verifier.py"), "files/.keep": File(b"")}
    shared |= {f"files/{name}": File(content.encode()) for name, content in harness.files.items()}
    # The node recipe's list of test files names the hidden ones, and setting up does not read it.
    in_image = {name: file for name, file in shared.items() if name != "files/runner.json"}
    found = {
        **{f"environment/{path}": file for path, file in build_context.context(harness, variables).items()},
        **{f"environment/task/{path}": file for path, file in in_image.items()},
        "environment/task/plan.json": as_json(for_set_up),
        TREE: File(task_files.packed(tree)),
        **{f"tests/{path}": file for path, file in shared.items()},
        "tests/plan.json": as_json(plan),
        "tests/reports.py": _source("sandboxes.workbench", "reports.py"),
        **{
            f"tests/tampering/{module.name}": File(module.read_bytes())
            for module in packaged("sandboxes.tampering").iterdir()
            if module.name.endswith(".py")
        },
        "tests/test.sh": File(_TEST.encode(), PROGRAM),
        HIDDEN: patch(blueprint.hidden),
        "solution/solve.sh": File(_SOLVE.encode(), PROGRAM),
        FIX: patch(blueprint.reference),
    }
    return found | {
        MANIFEST: as_json(Manifest(blueprint=blueprint, digest=sealed_digest(found), date=task.date).as_json()),
        "instruction.md": File(prompts.render_prompt(task.definition).encode()),
        "task.toml": File(tomli_w.dumps(_settings(task, is_for_benchflow)).encode()),
    }


def line(task: Outgoing, files: Files, place: str) -> str:
    """`place` is its folder, from the line's file. Its image is built from that."""
    blueprint = task.definition.blueprint
    tests = {path: file for path, file in task_files.under(files, "tests").items() if f"tests/{path}" != MANIFEST}
    row = {
        "repo": task.repository or task.benchmark,
        "instance_id": task.name,
        "base_commit": task.base_commit,
        "patch": files[FIX].content.decode(errors="replace"),
        "test_patch": files[HIDDEN].content.decode(errors="replace"),
        "problem_statement": task.definition.statement,
        "hints_text": "",
        "created_at": f"{task.date:%Y-%m-%dT%H:%M:%SZ}",
        "version": "",
        "environment_setup_commit": task.base_commit,
        "FAIL_TO_PASS": list(map(_in_tap, blueprint.fail_to_pass)),
        "PASS_TO_PASS": list(map(_in_tap, blueprint.pass_to_pass)),
        "image": image_name(task.name),
        "eval_script": _EVALUATE.format(tests=base64.encodebytes(task_files.packed(tests)).decode()),
        "log_parser": "parse_log_tap",
        "eval_type": "pass_and_fail",
        "fullbench_folder": place,
    }
    return json.dumps(row | {"fullbench_digest": line_digest(row)}) + "\n"


def image_name(task: str) -> str:
    return f"fullbench/{slug(task)}:latest"


def slug(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-") or "task"


def as_json(data: Any) -> File:
    return File(json.dumps(data, indent=1).encode() + b"\n")


def _settings(task: Outgoing, is_for_benchflow: bool) -> dict[str, Any]:
    harness = task.definition.blueprint.harness
    providers = [provider.origin.split("/")[2] for provider in PUBLIC_PROVIDERS.values()]
    settings: dict[str, Any] = {
        "schema_version": "1.3",
        "task": {
            "name": f"{slug(task.benchmark)}/{task.name}",
            "description": task.definition.statement.partition("\n")[0].lstrip("# ")[:200],
        },
        "metadata": {
            "fullbench_digest": digest_of(task.definition),
            "recipe": harness.recipe,
            "date": task.date.date().isoformat(),
        },
        "agent": {"timeout_sec": float(task.agent_seconds), "user": UID},
        "verifier": {"timeout_sec": float(harness.test_seconds + 660), "user": "root", "network_mode": "no-network"},
        "environment": {"build_timeout_sec": 3600.0, "memory_mb": harness.limits.memory_mb, "workdir": "/work"},
    }
    if is_for_benchflow:
        # It refuses a list of allowed hosts, and artifacts.
        settings["environment"]["network_mode"] = "no-network"
        settings["verifier"]["hardening"] = {"cleanup_conftests": False}
        return settings
    settings["agent"] |= {"network_mode": "allowlist", "allowed_hosts": providers}
    settings["verifier"]["environment_mode"] = "separate"
    return settings | {"artifacts": ["/work"]}


def _in_tap(test: str) -> str:
    """On one line, with nothing at its ends that a reader would strip."""
    return test if test.isprintable() and test == test.strip() else json.dumps(test)


def _source(package: str | None, name: str) -> File:
    return File(packaged(package or "").joinpath(name).read_bytes())
