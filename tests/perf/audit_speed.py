"""The time that variants and wrong lines add to validation, as a ratio to the time of the other checks.

    .venv/bin/python -m tests.perf.audit_speed

It validates the quickstart's sample. `funnel` prints the same ratio for a real repository.
"""

from tests.perf import with_django
from tests.perf.funnel import describe_audit


def measure(folder):
    from publishing.quickstart.sample import ensure_sample
    from tests.support.cli import Cli

    for name in ("to warm the caches", "timed"):
        cli = Cli(folder / name, folder)
        cli.json("mine", ensure_sample(), "--name", "sample", "--since", "2000-01-01")
        cli.json("draft", "sample")
        validated = cli.json("validate", "sample", FULLBENCH_SLOTS="1")["tasks"]
    print(describe_audit(validated, cli.json("audit", "sample")["tasks"]))


if __name__ == "__main__":
    with_django(measure)
