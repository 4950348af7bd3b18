"""The sections that publishing adds to a version's page and to the page that starts a run."""

from django.conf import settings
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.html import format_html

from benchmarks.pages.base import SuitePage
from benchmarks.pages.run_estimate import StartRunPage
from benchmarks.pages.versions import ResultsPage
from publishing.actions import publications
from publishing.models import Publication
from publishing.pages.contribute import contribution_context
from publishing.pages.publish import publication_context


def publish_panel(page: ResultsPage) -> str:
    """Returns the HTML section of a version's results page that shows its publication, or the conditions to publish.

    Returns an empty string for a private benchmark or a fork.
    """
    if not page.benchmark.can.be_published:
        return ""
    return render_to_string("publishing/_publish_panel.html", {"page": page, **publication_context(page)})


def contribute_panel(page: ResultsPage) -> str:
    """Returns the HTML section of a fork's results page that shows its contribution, or what prevents contributing.

    Returns an empty string for a benchmark that is not a fork.
    """
    if not page.benchmark.can.be_contributed:
        return ""
    return render_to_string("publishing/_contribute_panel.html", {"page": page, **contribution_context(page)})


def signed_ranking_panel(page: ResultsPage) -> str:
    """Returns an HTML notice that a version's signed ranking stays as it was, with a link to freeze a new version.

    Returns an empty string unless the owner has unranked or ranked an entrant since the version was signed.
    """
    notice = publications.signed_ranking_notice(page.version)
    if not notice:
        return ""
    url = reverse("versions", args=[page.benchmark.pk])
    return format_html('<p class="notice">{} <a href="{}">Freeze a new version</a></p>', notice, url)


def too_few_tasks_panel(page: StartRunPage) -> str:
    """Returns an HTML warning for the web page that starts a run, if the version has too few tasks to be published.

    Returns an empty string if the version has enough tasks, or if the benchmark is private or a fork.
    """
    tasks = page.version.tasks.count()
    if tasks >= settings.MINIMUM_TASKS or not page.benchmark.can.be_published:
        return ""
    warning = f"Publishing real models' results takes {settings.MINIMUM_TASKS:,} tasks, and this version has {tasks:,}."
    return format_html('<p class="notice">{} You can still run it.</p>', warning)


def suite_panel(page: SuitePage) -> str:
    """Renders the state of a suite's newest publication, with the links to publish and to refresh."""
    publication = Publication.objects.filter(page__suite=page.suite).last()
    state = publication.state.replace("_", " ") if publication else ""
    context = {"suite": page.suite, "publication": publication, "state": state}
    return render_to_string("publishing/_suite_panel.html", context, page.request)
