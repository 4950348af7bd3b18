"""How many of a repository's eligible commits become valid tasks, and why the others do not.

    .venv/bin/python -m tests.perf.funnel REPO [--since DATE] [--sample N]

It uses the `fullbench` command. Set FULLBENCH_DATA_DIR and FULLBENCH_CACHE_DIR to folders of its own, since their
size is measured. Run again, it tries only the commits that are not valid.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
from collections import Counter
from pathlib import Path

SHARED = ("images", "toolchains", "clients")


def fullbench(*args):
    argv = [sys.executable, "-m", "fullbench", *args, "--json"]
    answer = json.loads(subprocess.run(argv, stdout=subprocess.PIPE).stdout)
    return sys.exit(1) if "error" in answer else answer


def name_of(repository):
    return re.sub(r"\W+", "-", repository.rstrip("/").rpartition("/")[2].lower())


def mine(repository, since):
    mined = fullbench("mine", repository, "--name", name := name_of(repository), "--since", since)
    return name, [commit["sha"] for commit in mined["commits"] if commit["eligible"]]


def evenly_spaced(items, most):
    return items if len(items) <= most else [items[(2 * at + 1) * len(items) // (2 * most)] for at in range(most)]


def own_caches():
    return [folder for folder in Path(os.environ["FULLBENCH_CACHE_DIR"]).iterdir() if folder.name not in SHARED]


def megabytes(folders):
    return int(subprocess.check_output(["du", "-sck", *folders]).split()[-2]) / 1024


def describe_audit(validated, audited):
    """Returns the tasks' grades, and the time of gathering their evidence over that of the rest of their validation."""
    total_by_sha = {task["sha"]: task["seconds"] for task in validated}
    ratios = [task["seconds"] / (total_by_sha[task["sha"]] - task["seconds"]) for task in audited]
    grades = ", ".join(f"{count} {grade}" for grade, count in Counter(task["grade"] for task in audited).most_common())
    return f"Grades: {grades}. Time added: a median of {statistics.median(ratios):.2f}, at most {max(ratios):.2f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("repository")
    parser.add_argument("--since", default="2025-01-01")
    parser.add_argument("--sample", type=int, default=20)
    options = parser.parse_args()
    name, eligible = mine(options.repository, options.since)
    fullbench("draft", name)
    tasks = fullbench("validate", name, "--commit", *evenly_spaced(eligible, options.sample))["tasks"]
    valid = {task["sha"]: task["seconds"] for task in tasks if task["state"] == "valid"}
    for task in tasks:
        print(task["sha"][:10], task["state"], f"{task['seconds'] or 0:.0f} s", task["reason"][:300])
    print(f"{name}: {len(valid)} valid of {len(tasks)} sampled, from {len(eligible)} eligible")
    if not valid:
        return
    print(describe_audit(tasks, fullbench("audit", name, "--commit", *valid)["tasks"]))
    used = megabytes([os.environ["FULLBENCH_DATA_DIR"], *own_caches()])
    print(f"Median time for a valid task: {statistics.median(valid.values()):.0f} s")
    print(f"Disk for each, beyond the image and toolchains: {used / len(valid):.1f} MB")


if __name__ == "__main__":
    main()
