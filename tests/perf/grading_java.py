"""Grading a one-file patch to a Maven project, against the project's own warm `mvn test` after the same edit.

    .venv/bin/python -m tests.perf.grading_java

The bare run keeps its `target` folder and its local repository from one round to the next. The two take turns. The goal
is a ratio of at most 1.3.
"""

import time
from statistics import median

from tests.perf import with_django

ROUNDS = 3
CLASSES = 40


def measure(folder):
    from sandboxes.protocol import Command
    from tests.support import java

    base = {"pom.xml": java.pom(java.JUNIT_5), java.CALC: java.CODE}
    for number in range(CLASSES):
        base[f"src/main/java/acme/Calc{number}.java"] = java.FIXED.replace("Calc", f"Calc{number}")
        test = java.one_check(f"Calc{number}Test", f"Calc{number}.add(2, 3)", 5)
        base[f"src/test/java/acme/Calc{number}Test.java"] = test
    selection = [path for path in base if path.startswith("src/test/")]
    edit = f"echo >>{java.CALC}; mvn --batch-mode test"
    bare = []
    ours = []
    with java.open_bench(folder, base, {java.CALC: java.FIXED}) as task, task.bench.open_agent_sandbox() as agent:
        for _ in range(ROUNDS + 1):
            result = agent.sandbox.run(Command(["sh", "-ec", edit], task.bench.harness.variables))
            assert result.ok, result.log
            bare.append(result.seconds)
            started = time.monotonic()
            run = task.run({java.CALC: java.FIXED}, selection)
            ours.append(time.monotonic() - started)
            assert len(run.passed()) == CLASSES, run.result.log
            print(f"bare {bare[-1]:.1f} s, grading {ours[-1]:.1f} s", flush=True)
    bare = median(bare[1:])
    ours = median(ours[1:])
    print(f"Medians, without the first round: bare {bare:.1f} s, grading {ours:.1f} s, ratio {ours / bare:.2f}")


if __name__ == "__main__":
    with_django(measure)
