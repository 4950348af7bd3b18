"""The Prometheus metrics. Request times are this process's own, and the rest are read from the database."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from fullbench.jobs.kinds import Lane
from fullbench.operations.models import Worker
from fullbench.operations.monitoring import queue_stats


class _DatabaseCollector(Collector):
    def collect(self) -> Iterator[GaugeMetricFamily]:
        yield from _job_gauges()
        yield from _worker_gauges()


def _job_gauges() -> Iterator[GaugeMetricFamily]:
    open_jobs = _gauge("jobs", "Jobs that have not ended.", "kind", "state")
    ended_jobs = _gauge("jobs_ended", "Jobs that ended in the last hour.", "kind", "state")
    stalled = _gauge(
        "queue_stalled_seconds", "For how long jobs have been due with none of their kind running.", "kind"
    )
    for stats in queue_stats.stats_by_kind():
        for state in queue_stats.OPEN_STATES:
            open_jobs.add_metric([stats.kind, state.value], getattr(stats, state))
        for state in queue_stats.ENDED_STATES:
            ended_jobs.add_metric([stats.kind, state.value], getattr(stats, state))
        stalled.add_metric([stats.kind], stats.stalled_seconds)
    yield from (open_jobs, ended_jobs, stalled)


def _worker_gauges() -> Iterator[GaugeMetricFamily]:
    live = list(Worker.objects.live())
    working = [worker for worker in live if not worker.is_draining]

    workers = _gauge("workers", "Workers.", "state")
    workers.add_metric(["working"], len(working))
    workers.add_metric(["draining"], len(live) - len(working))
    workers.add_metric(["silent"], Worker.objects.count() - len(live))

    slots = _gauge("slots", "Sandboxes that live workers can run at once.")
    slots.add_metric([], sum(worker.slots for worker in working))

    busy_slots = _gauge("slots_busy", "Sandbox jobs under way.")
    busy_slots.add_metric([], sum(len(worker.jobs[Lane.SANDBOX]) for worker in live))
    yield from (workers, slots, busy_slots)


def _gauge(name: str, description: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"fullbench_{name}", description, labels=labels)


_REGISTRY = CollectorRegistry()
REQUEST_SECONDS = Histogram(
    "fullbench_request_seconds",
    "How long pages took, by the name of their URL and the class of their status.",
    ["route", "status"],
    registry=_REGISTRY,
    buckets=(0.01, 0.05, 0.2, 1, 5),
)
ProcessCollector(registry=_REGISTRY)
_REGISTRY.register(_DatabaseCollector())


def render() -> bytes:
    """Returns every metric in Prometheus's text format."""
    return generate_latest(_REGISTRY)
