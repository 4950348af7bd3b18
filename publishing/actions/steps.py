"""Describes the last step of a benchmark's progress: Publish, or for a fork, Contribute."""

from django.conf import settings
from django.urls import reverse

from benchmarks.models import Benchmark
from benchmarks.runs.models import Version
from fullbench.hooks import Step, StepState
from fullbench.host import site
from publishing.models import Page, Publication


def publish_step(benchmark: Benchmark) -> Step:
    """Returns the state, summary and next command of a benchmark's last step: Publish, or Contribute for a fork.

    The step describes the newest frozen version. It counts as done for a private benchmark, which is never published,
    and for a page that staff have taken down.
    """
    version = Version.objects.frozen(benchmark).last()
    if benchmark.can.be_contributed:
        return _contribute_step(benchmark, version)
    if benchmark.is_private:
        return Step("Publish", StepState.DONE, "private, so never published")
    if Page.objects.taken_down().filter(benchmark=benchmark).exists():
        takedown_url = f"{version.get_absolute_url()}#takedown" if version else ""
        return Step("Publish", StepState.DONE, "taken down by staff", page=takedown_url)

    step_url = reverse("publish", args=[benchmark.pk, version.number]) if version else ""
    publication = Publication.objects.filter(version=version).select_related("page").first()
    if publication and publication.review != Publication.Review.DECLINED:
        return _published_step(publication, step_url)

    address = Page.objects.filter(benchmark=benchmark).first() or "ADDRESS"
    command = f"fullbench publish {benchmark} --address {address} --title TITLE"
    if publication:
        summary = f"Declined: {publication.declined_because}"
        return Step("Publish", StepState.FAILED, summary, command, page=step_url, advice="Try again")
    has_too_few_tasks = version and version.tasks.count() < settings.MINIMUM_TASKS
    advice = "See what publishing needs" if has_too_few_tasks else "Publish the results"
    return Step("Publish", StepState.WAITING, "not yet", command, page=step_url, advice=advice)


def _published_step(publication: Publication, step_url: str) -> Step:
    if not publication.is_released:
        return Step("Publish", StepState.DONE, f"version {publication.number} awaits review by staff", page=step_url)
    if publication.page.withdrawn_at:
        return Step("Publish", StepState.DONE, f"version {publication.number}, withdrawn", page=step_url)
    public_url = site.origin() + publication.page.get_absolute_url()
    return Step("Publish", StepState.DONE, f"version {publication.number}", url=public_url, page=step_url)


def _contribute_step(benchmark: Benchmark, version: Version | None) -> Step:
    step_url = reverse("contribute", args=[benchmark.pk, version.number]) if version else ""
    contribution = version.contributions.filter(withdrawn_at=None).first() if version else None
    if not (version and contribution):
        command = f"fullbench contribute {benchmark}"
        return Step("Contribute", StepState.WAITING, "not yet", command, page=step_url, advice="Contribute the results")
    if contribution.taken_down_at:
        return Step("Contribute", StepState.DONE, "taken down by staff", page=f"{version.get_absolute_url()}#takedown")
    public_url = f"{site.origin()}{contribution.publication.get_absolute_url()}#community"
    summary = "ranked" if contribution.is_ranked else "under Community runs"
    return Step("Contribute", StepState.DONE, summary, url=public_url, page=step_url)
