"""Runs the go command, and reads the plan that says which modules there are."""

import json
import os
import subprocess
from collections.abc import Iterator
from typing import Any, TypedDict

GO = "/opt/env/bin/go"
# The checksums of everything in the environment's module cache.
SUMS_FILE = "/opt/env/go.sum"


class ModulePlan(TypedDict):
    """What the recipe knows of one module. Plans are kept by the module's folder, which is "." for the root."""

    # Its tests are run. Other modules are in the plan because a tested one uses them.
    is_tested: bool
    # The go.work that lists it, or an empty string.
    workspace: str
    # Its dependencies come from a vendor folder, which is the same before and after the fix.
    is_vendored: bool
    # The text of its go.mod before and after the fix, which is empty where there is none.
    before: str
    after: str


def read_json(name: str) -> Any:
    """Returns the parsed content of one of the files that the recipe gave the sandbox."""
    with open(f"/fullbench/{name}", encoding="utf-8") as file:
        return json.load(file)


def workspace_variables(module: ModulePlan, root: str = "/work") -> dict[str, str]:
    """Returns the variable that makes go use a module's own go.work, or none, in the tree at `root`."""
    return {"GOWORK": os.path.join(root, module["workspace"]) if module["workspace"] else "off"}


def run_go(folder: str, *arguments: str, **variables: str) -> subprocess.CompletedProcess[str]:
    """Runs go in a folder with further environment variables, and returns its output whether or not it succeeds."""
    return subprocess.run(
        [GO, *arguments],
        cwd=folder,
        env={**os.environ, "PWD": os.path.abspath(folder), **variables},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )


def json_objects(output: str) -> Iterator[dict[str, Any]]:
    """Yields the objects that a go command printed for its -json flag. Each ends with a brace on a line of its own."""
    for text in output.split("\n}\n")[:-1]:
        yield json.loads(f"{text}}}")


def keep_new_entries(cache: str) -> None:
    """Reduces a build cache to what was compiled into it, without the links to other layers that go.sh made."""
    links_or_notes = ["(", "-type", "l", "-o", "-name", "trim.txt", "-o", "-name", "README", ")"]
    subprocess.run(["find", cache, "-mindepth", "1", *links_or_notes, "-delete"], check=True)
    subprocess.run(["find", cache, "-mindepth", "1", "-type", "d", "-empty", "-delete"], check=True)
