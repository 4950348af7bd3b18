"""Names and functions that the tests of runs and evaluations share."""

from benchmarks.runs.launch.orders import Order
from benchmarks.runs.models import Setup
from fullbench.util.values import digest_of
from sandboxes.gateway.traffic import Traffic
from sandboxes.providers.pricing import Usage

DOLLAR = 10**6
KEY = "made-up-key-0123456789"
PAID_ORDER = Order(["codex:gpt-5.5"])
# The command line that runs a paid entrant on the calc benchmark.
SONNET = ("run", "calc", "--yes", "--entrant", "claude-code:claude-sonnet-5-5")
# The shell command that solves calc's first task.
FIX_ADD = "sed -i 's/a - b/a + b/' calc.py"


def is_probe(request):
    return "PROBE.txt" in str(request)


def only_attempts(cli, count):
    """Makes all but the first attempts of the next run count as graded, so that a test need wait for no more."""
    cli.sql(
        "CREATE TRIGGER fewer AFTER INSERT ON runs_attempt BEGIN "
        f"UPDATE runs_attempt SET state = 'done', outcome = 'failed' WHERE id = new.id AND id > {count}; END"
    )


def results_by_entrant(report):
    """Returns the counts and the rank of each entrant of a leaderboard's JSON."""
    fields = ("scheduled", "valid", "passed", "rank")
    return {row["name"]: {field: row[field] for field in fields} for row in report["entrants"]}


def record_passed_try(attempt, microdollars, tokens=0):
    """Ends an attempt with one try that passed, at that cost."""
    traffic = Traffic(usage=Usage(input=tokens), microdollars=microdollars).as_json()
    attempt.graded = attempt.tries.create(
        epoch=1, loss="", microdollars=microdollars, traffic=traffic, attestation={"checks": {}}
    )
    attempt.state = "done"
    attempt.outcome = "passed"
    attempt.save()


def remove_default_caps(run):
    """Makes a run like one of the first release, which had no default limit or budget."""
    run.budget_microdollars = None
    run.save()
    for entrant in run.entrants.all():
        data = entrant.setup.data | {"limit_microdollars": None}
        data.pop("is_default_limit", None)
        data.pop("limit_tokens", None)
        Setup.objects.filter(pk=entrant.setup_id).update(data=data, digest=digest_of(data))
