from benchmarks.models import Benchmark
from benchmarks.runs.models import Version
from fullbench import site
from fullbench.registry import Step
from publishing.models import Page, Publication


def publish(benchmark: Benchmark) -> Step:
    if benchmark.source.is_private:
        return Step("Publish", "done", "private, so never published")
    if done := Publication.objects.filter(version=Version.objects.frozen(benchmark).last()).first():
        return Step("Publish", "done", f"version {done.number}", url=site.origin() + done.page.get_absolute_url())
    address = Page.objects.filter(benchmark=benchmark).first() or "ADDRESS"
    return Step("Publish", "waiting", "not yet", f"fullbench publish {benchmark} --address {address} --title TITLE")
