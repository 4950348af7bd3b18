"""Prometheus metrics. Those of requests are this process's own, and the rest are read from the database."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from fullbench.operations.models import Worker
from fullbench.operations.monitoring import queue_stats


class _Standing(Collector):
    def collect(self) -> Iterator[GaugeMetricFamily]:
        lines, workers = queue_stats.lines(), list(Worker.objects.live())
        taking = [each for each in workers if not each.is_draining]

        def by_state(*states: str) -> dict[tuple[str, ...], int]:
            return {(line.kind, state): getattr(line, state) for line in lines for state in states}

        yield _gauge("jobs", "Jobs that have not ended.", by_state("queued", "running", "paused"), "kind", "state")
        yield _gauge("jobs_ended", "Jobs that ended in the last hour.", by_state("done", "failed"), "kind", "state")
        yield _gauge(
            "queue_stalled_seconds",
            "For how long jobs have been due with none of their kind running.",
            {(line.kind,): line.stalled_seconds for line in lines},
            "kind",
        )
        sizes: dict[tuple[str, ...], int] = {("working",): len(taking), ("draining",): len(workers) - len(taking)}
        yield _gauge("workers", "Workers.", sizes | {("silent",): Worker.objects.count() - len(workers)}, "state")
        yield _gauge("slots", "Sandboxes that live workers can run at once.", {(): sum(w.slots for w in taking)})
        yield _gauge("slots_busy", "Sandbox jobs under way.", {(): sum(len(w.jobs["sandbox"]) for w in workers)})


def _gauge(name: str, about: str, values: dict[tuple[str, ...], int], *labels: str) -> GaugeMetricFamily:
    gauge = GaugeMetricFamily(f"fullbench_{name}", about, labels=labels)
    for names, value in values.items():
        gauge.add_metric(names, value)
    return gauge


_REGISTRY = CollectorRegistry()
REQUESTS = Histogram(
    "fullbench_request_seconds",
    "How long pages took, by the name of their URL and the class of their status.",
    ["route", "status"],
    registry=_REGISTRY,
    buckets=(0.01, 0.05, 0.2, 1, 5),
)
ProcessCollector(registry=_REGISTRY)
_REGISTRY.register(_Standing())


def text() -> bytes:
    return generate_latest(_REGISTRY)
