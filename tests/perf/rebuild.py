"""Whether each valid task's reference still passes once the cache has been emptied.

    .venv/bin/python -m tests.perf.rebuild REPO

Give it the folders that funnel.py used. It empties the cache of all but the image, the toolchains and the clients.
"""

import os
import shutil
import sys

import django

from tests.perf.funnel import name_of, own_caches


def measure(name):
    from benchmarks.models import Benchmark
    from benchmarks.runs.setups import controls
    from benchmarks.tasks import git_objects
    from benchmarks.tasks.grading import grader
    from benchmarks.tasks.models import Task
    from fullbench.operations import install

    install.install()
    valid = [task for task in Task.objects.in_window(Benchmark.objects.get(name=name)) if task.validity == "valid"]
    for folder in own_caches():
        shutil.rmtree(folder)
    passed = 0
    for task in valid:
        blueprint = task.validation.blueprint()
        with git_objects.open_workbench(blueprint, task.validation.packs, task.benchmark.source.repository) as bench:
            verdict = grader.grade_agent_run(bench, blueprint, controls.run_control(bench, blueprint, "reference"))
        passed += verdict.outcome == "passed"
        print(task, verdict.outcome, verdict.reason, *verdict.failed_tests[:3], flush=True)
    print(f"{name}: {passed} references of {len(valid)} pass on an emptied cache")


if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "fullbench.settings"
    django.setup()
    measure(name_of(sys.argv[1]))
