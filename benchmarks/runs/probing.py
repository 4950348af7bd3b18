"""The probe job: a short go that is never graded. It qualifies a setup, or as a pilot it finds what a task costs."""

from benchmarks.runs import attempts, budgets, playing, reading
from benchmarks.runs.entrants import PROMPT
from benchmarks.runs.models import Probe
from benchmarks.tasks import objects
from fullbench.credits import ledger
from fullbench.jobs import lanes
from fullbench.jobs.kinds import Record
from fullbench.refusal import Fault, Refusal
from sandboxes import egress
from sandboxes.gateway.traffic import Traffic

_SECONDS = 300
_QUALIFYING = "This checks that your tools work. Create a file named PROBE.txt that holds the word ready, then stop."


def work(probe: Probe) -> Record:
    egress.require_closed()
    revision, entrant = probe.task.revision, probe.entrant
    definition, allowance = revision.definition(), budgets.for_probe(probe)
    prompt, seconds = PROMPT.format(statement=definition.statement), probe.setup.facts.agent_seconds
    route = playing.paid_route(probe, probe.workspace, allowance)
    go = probe.tries.create(epoch=probe.epoch)
    with playing.accounted(go), objects.workbench(definition.blueprint, revision.packs) as bench:
        run = playing.play(go, probe, bench, route, *((_QUALIFYING, _SECONDS) if entrant else (prompt, seconds)))
        if entrant and go.stopped == "spending" and not run.capture.stdout and allowance < probe.cap_microdollars:
            budgets.pause(entrant.run)
    if not entrant:
        return lambda: ledger.charge(probe.workspace, probe)
    if odd := reading.irregularities(probe.agent, [Traffic.model_validate(go.traffic)]):
        raise Refusal("irregular", f"Its results could not be ranked, since the provider {' and '.join(odd)}.")
    if not run.capture.stdout:
        raise Fault("The model answered, but edited no file.")
    return lambda: lanes.wake("sandbox")


def give_up(probe: Probe) -> None:
    if not probe.entrant:
        ledger.refund(probe.workspace, probe)
        return
    last = probe.tries.filter(epoch=probe.epoch).first()
    outcome = "provider_error" if last and last.loss in ("provider_error", "") else "infra_error"
    attempts.end_waiting(probe.entrant, outcome, f"{probe.setup.facts.name} did not qualify. {probe.error}")
    lanes.wake("sandbox")
