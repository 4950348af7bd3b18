"""`make bench`: each benchmark in turn, or those that are named. Leave the machine idle."""

import os
import subprocess
import sys
import tempfile

NAMES = [
    "sample",
    "audit_speed",
    "mining_speed",
    "overhead",
    "pages",
    "public_site",
    "scale",
    "suite_scale",
    "slots",
    "equal_entrants",
    "many_tests",
    "long_texts",
    "patterns",
    "harbor",
    "grading_java",
    "grading_go",
    "kernel_grading",
    "kernel_configs",
    "grading_rust",
]
# These take the repository in REPO, and work on one data folder and cache.
ON_A_REPOSITORY = ["validation_speed", "funnel", "grading_speed", "leak_check", "rebuild"]
# These take the folder in RESULTS, which holds real agents' results.
ON_RESULTS = ["suite_coverage", "stopping_replay"]


def main(wanted):
    arguments = {name: [] for name in NAMES}
    for variable, names in (("REPO", ON_A_REPOSITORY), ("RESULTS", ON_RESULTS)):
        if value := os.environ.get(variable):
            arguments |= {name: [value] for name in names}
    known = list(arguments)
    if unknown := set(wanted) - set(known):
        sys.exit(
            f"There is no {min(unknown)}. Choose from: {' '.join(NAMES)}; with REPO, {' '.join(ON_A_REPOSITORY)}; "
            f"and with RESULTS, {' '.join(ON_RESULTS)}."
        )
    failed = []
    with tempfile.TemporaryDirectory() as folder:
        folders = {"FULLBENCH_DATA_DIR": f"{folder}/data", "FULLBENCH_CACHE_DIR": f"{folder}/cache"}
        for name in wanted or known:
            print(f"\n{name}", flush=True)
            argv = [sys.executable, "-m", f"tests.perf.{name}", *arguments[name]]
            failed += [name] if subprocess.run(argv, env=os.environ | folders).returncode else []
    sys.exit(f"These failed: {' '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main(sys.argv[1:])
