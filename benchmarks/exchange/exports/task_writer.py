"""Writes one task as a folder for Harbor or BenchFlow, and as a row for SWE-bench. `layout` describes the folder."""

import base64
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from importlib import resources
from typing import Any

import tomli_w

from benchmarks.exchange import layout, task_files
from benchmarks.exchange.exports import build_context
from benchmarks.exchange.task_files import EXECUTABLE, File, Files
from benchmarks.runs.setups import prompts
from benchmarks.tasks.definitions import Blueprint, Definition
from fullbench.host.git import Change
from fullbench.util.values import digest_of
from sandboxes.harness import Harness
from sandboxes.protocol import DEFAULT_VARIABLES, UID
from sandboxes.providers.table import PUBLIC_PROVIDERS
from sandboxes.workbench.git_trees import TreeStore

_SOLVE_SCRIPT = """#!/bin/sh
set -e
fix=$(cd "$(dirname "$0")" && pwd)/fix.patch
cd /work
GIT_DIR=/nonexistent git apply --whitespace=nowarn "$fix"
"""
_TEST_SCRIPT = '#!/bin/sh\nexec /usr/bin/python3 -I "$(dirname "$0")/verifier.py" grade\n'
_SWEBENCH_EVAL_SCRIPT = """#!/bin/bash
set -uxo pipefail
tests=$(mktemp -d)
base64 -d <<'END' | tar -xz -C "$tests"
{tests}END
: '>>>>> Start Test Output'
/usr/bin/python3 -I "$tests/verifier.py" tap
: '>>>>> End Test Output'
"""
# Beyond the tests' own time, the verifier may need this long to set a patched tree up again.
_VERIFIER_EXTRA_SECONDS = 660


@dataclass(frozen=True)
class ExportedTask:
    """A task's definition, with the names and dates that it has in an export."""

    name: str
    benchmark: str
    definition: Definition
    date: datetime
    agent_seconds: int
    # The repository that it came from, if that is at an HTTPS address.
    repository: str = ""
    base_commit: str = ""


def task_folder(task: ExportedTask, trees: TreeStore, *, for_benchflow: bool) -> Files:
    """Returns the files of an exported task's folder by path, for Harbor or, with `for_benchflow`, for BenchFlow.

    `trees` must hold the task's git objects. Nothing is written to disk.
    """
    blueprint = task.definition.blueprint
    files = {
        **_in_folder("environment", _environment_files(blueprint.harness)),
        layout.BASE_TREE: _base_tree_archive(blueprint, trees),
        **_in_folder("tests", _test_files(blueprint)),
        layout.HIDDEN_PATCH: _patch(blueprint, blueprint.hidden, trees),
        "solution/solve.sh": File(_SOLVE_SCRIPT.encode(), EXECUTABLE),
        layout.REFERENCE_PATCH: _patch(blueprint, blueprint.reference, trees),
    }
    manifest = layout.Manifest(blueprint=blueprint, digest=layout.sealed_digest(files), date=task.date)
    return files | {
        layout.MANIFEST: json_file(manifest.as_json()),
        "instruction.md": File(prompts.render_prompt(task.definition).encode()),
        "task.toml": File(tomli_w.dumps(_task_settings(task, for_benchflow)).encode()),
    }


def _environment_files(harness: Harness) -> Files:
    """Returns the files of an exported task's `environment/` folder, other than the archive of the base tree.

    Docker builds the task's image from these files. An agent can read them, so they name no hidden test.
    """
    variables = _variables(harness)
    task = _verifier_files(harness)
    # The node recipe's list of test files names the hidden ones, and setting up does not read it.
    task.pop("files/runner.json", None)
    plan: dict[str, Any] = {"set_up": harness.set_up, "variables": variables, "litter": harness.litter}
    if harness.services:
        plan["services"] = harness.services.as_json()
    task["plan.json"] = json_file(plan)
    return build_context.image_files(harness, variables) | _in_folder("task", task)


def _test_files(blueprint: Blueprint) -> Files:
    """Returns the grading files of an exported task: test.sh, verifier.py, the modules it imports, and plan.json.

    plan.json tells verifier.py the task's harness and deciding tests.
    """
    harness = blueprint.harness
    plan = {name: value for name, value in harness.as_json().items() if name not in ("environment", "files")}
    plan["variables"] = _variables(harness)
    plan["selection"] = blueprint.selection
    plan["deciding"] = {test: _tap_name(test) for test in (*blueprint.fail_to_pass, *blueprint.pass_to_pass)}
    files = _verifier_files(harness)
    files["plan.json"] = json_file(plan)
    files["reports.py"] = _source_file("sandboxes.workbench", "reports.py")
    for module in resources.files("sandboxes.tampering").iterdir():
        if module.name.endswith(".py"):
            files[f"tampering/{module.name}"] = File(module.read_bytes())
    files["test.sh"] = File(_TEST_SCRIPT.encode(), EXECUTABLE)
    return files


def _verifier_files(harness: Harness) -> Files:
    files = {"verifier.py": _source_file("benchmarks.exchange.exports", "verifier.py"), "files/.keep": File(b"")}
    return files | {f"files/{name}": File(content.encode()) for name, content in harness.files.items()}


def _variables(harness: Harness) -> dict[str, str]:
    return {**DEFAULT_VARIABLES, **harness.variables}


def _base_tree_archive(blueprint: Blueprint, trees: TreeStore) -> File:
    with trees.files(blueprint.base_tree) as base:
        files = {path: File(base[path], entry.mode) for path, entry in base.entries.items()}
    return File(task_files.pack(files))


def _patch(blueprint: Blueprint, changes: Sequence[Change], trees: TreeStore) -> File:
    return File(trees.diff(blueprint.base_tree, trees.with_changes(blueprint.base_tree, changes)))


def _task_settings(task: ExportedTask, for_benchflow: bool) -> dict[str, Any]:
    """Returns the settings for an exported task's task.toml, for Harbor or, with `for_benchflow`, for BenchFlow."""
    harness = task.definition.blueprint.harness
    settings: dict[str, Any] = {
        "schema_version": "1.3",
        "task": {
            "name": f"{layout.slug(task.benchmark)}/{task.name}",
            "description": task.definition.statement.partition("\n")[0].lstrip("# ")[:200],
        },
        "metadata": {
            "fullbench_digest": digest_of(task.definition),
            "recipe": harness.recipe,
            "date": task.date.date().isoformat(),
        },
        "agent": {"timeout_sec": float(task.agent_seconds), "user": UID},
        "verifier": {
            "timeout_sec": float(harness.test_seconds + _VERIFIER_EXTRA_SECONDS),
            "user": "root",
            "network_mode": "no-network",
        },
        "environment": {"build_timeout_sec": 3600.0, "memory_mb": harness.limits.memory_mb, "workdir": "/work"},
    }
    if for_benchflow:
        # BenchFlow refuses a list of allowed hosts, and artifacts.
        settings["environment"]["network_mode"] = "no-network"
        settings["verifier"]["hardening"] = {"cleanup_conftests": False}
    else:
        provider_hosts = [provider.origin.split("/")[2] for provider in PUBLIC_PROVIDERS.values()]
        settings["agent"] |= {"network_mode": "allowlist", "allowed_hosts": provider_hosts}
        settings["verifier"]["environment_mode"] = "separate"
        settings["artifacts"] = ["/work"]
    return settings


def swebench_row(task: ExportedTask, files: Files, folder: str) -> dict[str, Any]:
    """Returns a task's row for tasks.jsonl, from the files of its folder. `folder` is relative to tasks.jsonl."""
    blueprint = task.definition.blueprint
    tests = task_files.subfolder({path: file for path, file in files.items() if path != layout.MANIFEST}, "tests")
    row = {
        "repo": task.repository or task.benchmark,
        "instance_id": task.name,
        "base_commit": task.base_commit,
        "patch": files[layout.REFERENCE_PATCH].content.decode(errors="replace"),
        "test_patch": files[layout.HIDDEN_PATCH].content.decode(errors="replace"),
        "problem_statement": task.definition.statement,
        "hints_text": "",
        "created_at": f"{task.date:%Y-%m-%dT%H:%M:%SZ}",
        "version": "",
        "environment_setup_commit": task.base_commit,
        "FAIL_TO_PASS": list(map(_tap_name, blueprint.fail_to_pass)),
        "PASS_TO_PASS": list(map(_tap_name, blueprint.pass_to_pass)),
        "image": _image_name(task.name),
        "eval_script": _SWEBENCH_EVAL_SCRIPT.format(tests=base64.encodebytes(task_files.pack(tests)).decode()),
        "log_parser": "parse_log_tap",
        "eval_type": "pass_and_fail",
        "fullbench_folder": folder,
    }
    return row | {"fullbench_digest": layout.row_digest(row)}


def build_images_script(task_names: Iterable[str]) -> File:
    """Returns build-images.sh, which builds the image that each SWE-bench row names from its task's folder."""
    lines = ["#!/bin/sh", "set -e", 'cd "$(dirname "$0")"']
    lines += [f"docker build -t {_image_name(name)} tasks/{name}/environment" for name in task_names]
    return File("\n".join([*lines, ""]).encode(), EXECUTABLE)


def json_file(data: Any) -> File:
    return File(json.dumps(data, indent=1).encode() + b"\n")


def _image_name(task_name: str) -> str:
    return f"fullbench/{layout.slug(task_name)}:latest"


def _tap_name(test: str) -> str:
    """Returns a test's id in a form that is safe in a line of TAP (Test Anything Protocol) output.

    An id with unprintable characters, or with white space at either end, is quoted as a JSON string.
    """
    return test if test.isprintable() and test == test.strip() else json.dumps(test)


def _in_folder(folder: str, files: Files) -> Files:
    return {f"{folder}/{path}": file for path, file in files.items()}


def _source_file(package: str, name: str) -> File:
    return File(resources.files(package).joinpath(name).read_bytes())
