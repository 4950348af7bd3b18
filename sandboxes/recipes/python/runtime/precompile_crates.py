"""Compiles the crates that a Rust extension depends on, so that a set-up or an agent compiles only the project.

It runs while the environment is built, under the project's Python (3.8 or later), and is never imported on the host.
"""

from __future__ import annotations

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

# The environment's `cargo` builds here, and fills this folder from KEPT when it is missing.
TARGET = Path("/tmp/cargo-target")
KEPT = Path("/opt/builder/cargo/target")


def run_cargo(folder: Path, *arguments: str) -> bool:
    """Runs Cargo in a folder, and returns whether it succeeded. Exits if the disk is full."""
    argv = ["/opt/builder/bin/cargo", *arguments]
    result = subprocess.run(argv, cwd=folder, capture_output=True, text=True, errors="replace")
    if "No space left on device" in result.stderr:
        sys.exit(result.stderr)
    return result.returncode == 0


def compile_dependencies(skeleton: dict[str, Any], features: dict[str, list[str]], tree: Path) -> None:
    for name, text in skeleton["files"].items():
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).write_text(text, encoding="utf-8")
    for folder, names in features.items():
        # A crate that does not compile here shows its error when the project is built.
        if (tree / folder / "Cargo.toml").exists():
            run_cargo(tree / folder, "build", f"--features={','.join(names)}")
    # What was compiled from the project's own empty packages must never stand in for the real ones.
    if not run_cargo(tree / skeleton["folder"], "clean", *(f"--package={name}" for name in skeleton["packages"])):
        shutil.rmtree(TARGET / "debug", ignore_errors=True)


def main() -> None:
    features = json.loads(Path("/fullbench/features.json").read_text(encoding="utf-8"))
    TARGET.mkdir()
    for skeleton in json.loads(Path("/fullbench/workspaces.json").read_text(encoding="utf-8")):
        with tempfile.TemporaryDirectory() as tree:
            compile_dependencies(skeleton, features, Path(tree))
    shutil.rmtree(TARGET / "debug/incremental", ignore_errors=True)
    shutil.move(str(TARGET), KEPT)


if __name__ == "__main__":
    main()
