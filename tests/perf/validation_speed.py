"""The time to validate a repository's commits, as a ratio to the time that an earlier commit of Fullbench takes.

    .venv/bin/python -m tests.perf.validation_speed REPO [--commit SHA ...] [--sample N] [--against COMMIT]

The two take turns, one task at a time. Each has a data folder and a cache of its own, so each installs the
dependencies itself. They share the image and the toolchains, which are fetched first and are not timed.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.perf.funnel import SHARED, evenly_spaced

ROOT = Path(__file__).parents[2]
# The last commit whose validation ran every test from nothing, one run after another.
BASELINE = "b61ed64"


class Installation:
    """One copy of Fullbench's source, with the wall time and the processor time of its validations."""

    def __init__(self, source, folder, shared_cache):
        self.source = source
        self.seconds = 0
        self.processor_seconds = 0
        self.audit_seconds = 0
        (folder / "cache").mkdir(parents=True)
        for kind in SHARED:
            (shared_cache / kind).mkdir(parents=True, exist_ok=True)
            (folder / "cache" / kind).symlink_to(shared_cache / kind)
        self.env = os.environ | {"FULLBENCH_DATA_DIR": f"{folder}/data", "FULLBENCH_CACHE_DIR": f"{folder}/cache"}

    def command(self, *args):
        argv = [sys.executable, "-m", "fullbench", *args, "--json"]
        done = subprocess.run(argv, cwd=self.source, env=self.env, capture_output=True)
        answer = json.loads(done.stdout)
        return sys.exit(answer["error"]) if "error" in answer else answer

    def validate(self, sha):
        """Validates one commit, adds up its times, and returns what the task's checks found."""
        started = processor_seconds()
        [task] = self.command("validate", "timed", "--commit", sha)["tasks"]
        validating = processor_seconds() - started
        # This costs little more than starting the command does.
        started = processor_seconds()
        self.command("status")
        self.processor_seconds += validating - (processor_seconds() - started)
        self.seconds += task["seconds"]
        if task["state"] == "valid" and "accepts_variants" in task["checks"]:
            self.audit_seconds += self.command("audit", "timed", "--commit", sha)["tasks"][0]["seconds"]
        return task


def processor_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def describe(task):
    counts = f"{len(task['fail_to_pass'])} + {len(task['pass_to_pass'])} tests"
    return f"{task['state']}, {counts}, strength {task['strength']}, {task['seconds']:.0f} s"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("repository")
    parser.add_argument("--since", default="2025-01-01")
    parser.add_argument("--commit", nargs="+")
    parser.add_argument("--sample", type=int, default=3)
    parser.add_argument("--against", default=BASELINE)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        archive = subprocess.check_output(["git", "archive", "--prefix=source/", options.against], cwd=ROOT)
        subprocess.run(["tar", "x"], input=archive, cwd=folder, check=True)
        shared_cache = Path(os.environ.get("FULLBENCH_CACHE_DIR", folder / "shared"))
        old = Installation(folder / "source", folder / "old", shared_cache)
        new = Installation(ROOT, folder / "new", shared_cache)
        if not any((shared_cache / "toolchains").iterdir()):
            new.command("doctor")
        for each in (old, new):
            commits = each.command("mine", options.repository, "--name", "timed", "--since", options.since)["commits"]
        eligible = [commit["sha"] for commit in commits if commit["eligible"]]
        for sha in options.commit or evenly_spaced(eligible, options.sample):
            print(f"{sha[:10]}  then: {describe(old.validate(sha))};  now: {describe(new.validate(sha))}", flush=True)
    for label, then, now in (
        ("Wall time", old.seconds, new.seconds),
        (
            "Wall time without variants and wrong lines",
            old.seconds - old.audit_seconds,
            new.seconds - new.audit_seconds,
        ),
        ("Processor time", old.processor_seconds, new.processor_seconds),
    ):
        print(f"{label}: {now:.0f} s against {then:.0f} s, ratio {now / then:.2f}")


if __name__ == "__main__":
    main()
