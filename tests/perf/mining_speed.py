"""Mining against its baseline, `git log --numstat`, over the same commits in one run.

    .venv/bin/python -m tests.perf.mining_speed [CHECKOUT DATE]

With no checkout, it generates 20,000 commits. The mirror is fetched first and is not timed. With PyDriller installed, that is timed too.
"""

import os
import subprocess
import sys
import time
from importlib.util import find_spec

from tests.perf import with_django


def best_of_three(action, reset=lambda: None):
    times = []
    for _ in range(3):
        reset()
        started = time.perf_counter()
        action()
        times.append(time.perf_counter() - started)
    return min(times)


def measure(folder):
    from fullbench.operations import install
    from fullbench.workspaces.local import local_member
    from mining import dates, miner, sources
    from tests.support import histories

    checkout, since = sys.argv[1:] or (histories.generate(folder / "long", 20_000).path, "2026-01-01")
    install.install()
    source = sources.build_source(
        local_member(),
        os.path.realpath(checkout),
        sources.choose_recipe(os.path.realpath(checkout), ""),
        dates.parse_date(since),
        None,
    )
    source.save()
    run = source.runs.create()
    ours = best_of_three(lambda: miner.run_mining(run)(), reset=lambda: source.commits.all().delete())
    shas = list(source.commits.values_list("sha", flat=True))
    log = ["git", "-C", checkout, "log", "--numstat", "--no-walk", "--stdin"]
    floor = best_of_three(lambda: subprocess.run(log, input="\n".join(shas).encode(), capture_output=True, check=True))
    print(f"{len(shas):,} commits: mining {ours:.2f} s, git log {floor:.2f} s, ratio {ours / floor:.2f}")
    if find_spec("pydriller"):
        from pydriller import Git

        started = time.perf_counter()
        repository = Git(checkout)
        lines = sum(file.added_lines for sha in shas for file in repository.get_commit(sha).modified_files)
        seconds = time.perf_counter() - started
        print(f"PyDriller {seconds:.1f} s for {lines:,} added lines, {seconds / ours:.1f} times as long")


if __name__ == "__main__":
    with_django(measure)
