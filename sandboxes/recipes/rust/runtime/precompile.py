"""Compiles an environment's crates into /opt/env/target, in the ways that grading and agents will ask for them.

It builds each workspace's skeleton in /work, since a compiled crate is reused only under the same paths and settings.
"""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

WORK = Path("/work")
TARGET = WORK / "target"
# After this long no further build is started, and the remaining crates are compiled when they are needed.
_BUDGET_SECONDS = 900


def run_cargo(folder: str, arguments: list[str]) -> bool:
    """Runs Cargo in a folder of the work tree, and returns whether it succeeded. Exits if the machine is at fault."""
    result = subprocess.run(
        ["/opt/rust/bin/cargo", *arguments], cwd=WORK / folder, capture_output=True, text=True, errors="replace"
    )
    if "No space left on device" in result.stderr:
        sys.exit(result.stderr)
    return result.returncode == 0


def unpack(skeleton: dict[str, Any], has_lock: bool) -> None:
    """Replaces everything in the work tree but the target folder with a workspace's skeleton."""
    for path in set(WORK.iterdir()) - {TARGET}:
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    for name, text in skeleton["files"].items():
        # Without a lock, Cargo chooses among the downloaded crates just as it will for the real tree.
        if has_lock or os.path.basename(name) != "Cargo.lock":
            (WORK / name).parent.mkdir(parents=True, exist_ok=True)
            (WORK / name).write_text(text, encoding="utf-8")


def main() -> None:
    skeletons = json.loads(Path("/fullbench/workspaces.json").read_text(encoding="utf-8"))
    plans = json.loads(Path("/fullbench/precompile.json").read_text(encoding="utf-8"))
    deadline = time.monotonic() + _BUDGET_SECONDS
    TARGET.mkdir()
    for skeleton, plan in zip(skeletons, plans, strict=True):
        unpack(skeleton, plan["has_lock"])
        for arguments in plan["commands"]:
            # A crate that does not compile may be one that no test needs. If one does, its run shows the error.
            if time.monotonic() < deadline:
                run_cargo(skeleton["folder"], arguments)
        # What was compiled from the skeleton's own packages could give away the name of one that the fix adds.
        packages = [f"--package={name}" for name in skeleton["packages"]]
        if packages and not run_cargo(skeleton["folder"], ["clean", *packages]):
            shutil.rmtree(TARGET / "debug", ignore_errors=True)
    shutil.rmtree(TARGET / "debug/incremental", ignore_errors=True)
    shutil.move(TARGET, "/opt/env/target")


if __name__ == "__main__":
    main()
