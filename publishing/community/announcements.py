"""Telling followers of a new version, and creators of a new model. Each mailing is queued whole, and once."""

from collections.abc import Iterator

from django.template.loader import get_template
from django.urls import reverse

from benchmarks.runs.catalogue import CatalogueEntry
from fullbench.host import site
from fullbench.jobs import lanes
from fullbench.jobs.kinds import RecordResult
from fullbench.mail import outbox
from fullbench.mail.models import Email
from publishing.actions.summaries import with_caveat
from publishing.community import followers
from publishing.models import Announcement, Creator, Page, Publication


def announce_version(publication: Publication) -> None:
    if publication.page.followers.exclude(confirmed_at=None).exists():
        Announcement.objects.get_or_create(publication=publication)
        lanes.wake("quick")


def announce_model(entry: CatalogueEntry) -> None:
    Announcement.objects.get_or_create(entry=entry)
    lanes.wake("quick")


def send_announcement(announcement: Announcement) -> RecordResult:
    # Who gets it is read as it is queued, so that nobody who has just left is among them.
    return lambda: outbox.enqueue([*_of_version(announcement), *_of_model(announcement)])


def _of_version(announcement: Announcement) -> Iterator[Email]:
    if not ((publication := announcement.publication) and publication.page.is_live()):
        return
    page, subject = publication.page, f"{publication.title}: version {publication.number} is out"
    summary = with_caveat(publication.conclusion, publication.is_demo, publication.is_small)
    context = {"publication": publication, "summary": summary, "url": site.origin() + publication.get_absolute_url()}
    # The link is last, so the rest is worded once.
    start = get_template("publishing/mail/version.txt").render(context).rstrip()
    stem = followers.unsubscribe_url("0").removesuffix("0")
    confirmed = page.followers.filter(confirmed_at__lte=announcement.created_at).order_by("pk")
    for email, token in confirmed.values_list("email", "unsubscribe_token"):
        yield outbox.compose([email], subject, f"{start}\n{stem}{token}\n", stem + token, page.topic)


def _of_model(announcement: Announcement) -> Iterator[Email]:
    if not (entry := announcement.entry):
        return
    with_pages = Creator.objects.filter(workspace__in=Page.objects.live().values("benchmark__workspace"))
    for creator in with_pages.filter(hears_of_models=True).select_related("workspace"):
        if not creator.unsubscribe_token:
            creator.unsubscribe_token = followers.new_token()
            creator.save(update_fields=["unsubscribe_token"])
        link = followers.unsubscribe_url(creator.unsubscribe_token)
        context = {
            "entry": entry,
            "creator": creator,
            "about": site.origin() + reverse("model", args=[entry.model]),
            "benchmarks": site.origin() + reverse("benchmarks"),
            "unsubscribe": link,
        }
        owner = creator.workspace.primary_owner()
        body = get_template("publishing/mail/model.txt").render(context)
        yield outbox.compose([owner.email], f"A new model to measure: {entry.model}", body, link, "models")
