from django.conf import settings
from django.urls import reverse

from benchmarks.models import Benchmark
from benchmarks.runs.models import Version
from fullbench.hooks import Step
from fullbench.host import site
from publishing.models import Page, Publication


def publish_step(benchmark: Benchmark) -> Step:
    version = Version.objects.frozen(benchmark).last()
    if benchmark.can.be_contributed:
        return _contribute(benchmark, version)
    page = reverse("publish", args=[benchmark.pk, version.number]) if version else ""
    if benchmark.is_private:
        return Step("Publish", "done", "private, so never published")
    if Page.objects.filter(benchmark=benchmark).exclude(taken_down_at=None).exists():
        return Step(
            "Publish", "done", "taken down by staff", page=f"{version.get_absolute_url()}#takedown" if version else ""
        )
    done = Publication.objects.filter(version=version).select_related("page").first()
    if done and done.review == Publication.Review.WAITING:
        return Step("Publish", "done", f"version {done.number} awaits review by staff", page=page)
    if done and not done.review:
        if done.page.withdrawn_at:
            return Step("Publish", "done", f"version {done.number}, withdrawn", page=page)
        url = site.origin() + done.page.get_absolute_url()
        return Step("Publish", "done", f"version {done.number}", url=url, page=page)
    address = Page.objects.filter(benchmark=benchmark).first() or "ADDRESS"
    command = f"fullbench publish {benchmark} --address {address} --title TITLE"
    if done:
        return Step("Publish", "failed", f"Declined: {done.declined_because}", command, page=page, advice="Try again")
    is_small = version and version.tasks.count() < settings.MINIMUM_TASKS
    advice = "See what publishing needs" if is_small else "Publish the results"
    return Step("Publish", "waiting", "not yet", command, page=page, advice=advice)


def _contribute(benchmark: Benchmark, version: Version | None) -> Step:
    page = reverse("contribute", args=[benchmark.pk, version.number]) if version else ""
    if not (version and (done := version.contributions.filter(withdrawn_at=None).first())):
        command = f"fullbench contribute {benchmark}"
        return Step("Contribute", "waiting", "not yet", command, page=page, advice="Contribute the results")
    if done.taken_down_at:
        return Step("Contribute", "done", "taken down by staff", page=f"{version.get_absolute_url()}#takedown")
    url = f"{site.origin()}{done.publication.get_absolute_url()}#community"
    return Step("Contribute", "done", "ranked" if done.is_ranked else "under Community runs", url=url, page=page)
