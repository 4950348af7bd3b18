"""Compiles the base tree into /opt/project, so that agents and grading compile only what a patch changes."""

import os
import shutil
import time

from sandboxes.recipes.go.runtime.go_command import GO, SUMS_FILE, keep_new_entries, read_json, workspace_variables
from sandboxes.recipes.runner_support.watched_process import run_watched

_CACHE = "/opt/project/build-cache"
# This step only saves time later, so it gives up before the sandbox's limit, and ignores every failure.
_MAX_SECONDS = 480
# Only `go test` caches a package's tests under the keys that a later `go test` looks for. Test binaries are not cached,
# so the linker is told to print its version instead of linking them.
_COMPILE_TESTS = ("test", "-exec=true", "-ldflags=-V")


def main() -> None:
    deadline = time.monotonic() + _MAX_SECONDS
    os.makedirs(_CACHE)
    for folder, module in read_json("modules.json").items():
        if not module["is_tested"] or not module["before"]:
            continue
        if not os.path.lexists(f"{folder}/go.sum") and not module["workspace"] and os.path.getsize(SUMS_FILE):
            shutil.copyfile(SUMS_FILE, f"{folder}/go.sum")
        # `go test` vets the dependencies too, which the environment could not do for vendored ones.
        has_vendor = os.path.isdir(os.path.join(os.path.dirname(module["workspace"]) or folder, "vendor"))
        command = [GO, *_COMPILE_TESTS, *([] if has_vendor else ["-vet=off"]), "./..."]
        variables = {**workspace_variables(module), "GOCACHE": _CACHE, "GOPROXY": "off"}
        run_watched(command, lambda line: False, deadline - time.monotonic(), folder, variables)
    keep_new_entries(_CACHE)


if __name__ == "__main__":
    main()
