"""Eight slots against one, with attempts that mostly wait on the provider; and what each costs PostgreSQL.

    .venv/bin/python -m tests.perf.slots

The client is Codex, and the provider takes 30 seconds over each of an attempt's two replies. Each slot does three.
The budget has room for all eight from the start, which the default one has not.
"""

import time
from contextlib import suppress

import psutil

from tests.perf import with_django

WAIT = 30
EACH = 3


def script(request):
    if "PROBE.txt that" in str(request):
        return ["echo ready >PROBE.txt"]
    time.sleep(WAIT)
    return ["sed -i 's/a - b/a + b/' calc.py"]


def processor_seconds(database):
    total = 0
    for process in database.processes():
        with suppress(psutil.Error):
            total += sum(process.cpu_times()[:4])
    return total


def measure(folder):
    from sandboxes.scripted import provider as scripted
    from tests.support import calc, servers
    from tests.support.cli import Cli, eventually

    calc.make(folder / "mirrors")
    with servers.postgres() as database, scripted.serve_provider(script) as upstream:
        cli = Cli(folder / "data", folder / "mirrors")
        pace = {}
        cli.env["DATABASE_URL"] = database.url
        cli.json("quickstart", calc.URL, "--since", "2026-01-01", "--no-serve")
        cli.env |= {"FULLBENCH_OPENAI_URL": upstream.origin, "OPENAI_API_KEY": upstream.key}
        clients = "SELECT count(*) - 1 FROM pg_stat_activity WHERE backend_type = 'client backend'"
        for run, (slots, model) in enumerate([(1, "gpt-5.5"), (8, "gpt-6.2-sol")], 1):
            ours = f"FROM runs_attempt WHERE entrant_id = {run} AND state = 'done'"
            wanted = slots * EACH
            with cli.background("worker", FULLBENCH_SLOTS=str(slots), FULLBENCH_DRAIN_SECONDS="0"):
                eventually(lambda: cli.sql("SELECT 1 FROM operations_worker"))
                time.sleep(10)
                before = processor_seconds(database)
                time.sleep(20)
                idle = (processor_seconds(database) - before) / 20
                connections = 0
                cli.queue_run("calc", f"codex:{model}", repetitions=max(3, wanted // 4), budget_dollars=1000)
                before = processor_seconds(database)
                started = time.monotonic()
                while cli.sql(f"SELECT count(*) {ours}")[0][0] < wanted:
                    time.sleep(10)
                    connections = max(connections, cli.sql(clients)[0][0])
                used = processor_seconds(database) - before - idle * (time.monotonic() - started)
            ends = cli.sql(f"SELECT finished_at {ours} ORDER BY finished_at")
            [(start,)] = cli.sql(f"SELECT finished_at FROM runs_probe WHERE entrant_id = {run}")
            pace[slots] = wanted * 60 / (ends[wanted - 1][0] - start).total_seconds()
            print(
                f"{slots} slots: {pace[slots]:.2f} attempts a minute, on up to {connections} connections. The database spent "
                f"{used / wanted * 1000:.0f} ms on each, and {idle * 1000:.1f} ms a second on the idle worker.",
                flush=True,
            )
            if slots == 1:
                cli.json("cancel", "calc")
    print(f"Eight slots are {pace[8] / pace[1]:.1f} times as fast as one.")


if __name__ == "__main__":
    with_django(measure)
