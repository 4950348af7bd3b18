"""Mails a page's followers about a new version, and mails creators about a new model.

All the emails of one announcement are queued together, and only once.
"""

from collections.abc import Iterator

from django.template.loader import get_template
from django.urls import reverse

from benchmarks.runs.catalogue import CatalogueEntry
from fullbench.host import site
from fullbench.jobs import lanes
from fullbench.jobs.kinds import Lane, RecordResult
from fullbench.mail import outbox
from fullbench.mail.models import Email
from publishing.actions.summaries import quotable_conclusion
from publishing.community import followers
from publishing.models import Announcement, Creator, Page


def announce_model(entry: CatalogueEntry) -> None:
    """Queues the job that emails creators about a model that staff have added to the catalogue, at most once."""
    Announcement.objects.get_or_create(entry=entry)
    lanes.wake(Lane.QUICK)


def send_announcement(announcement: Announcement) -> RecordResult:
    """Handles the job that announces a new version or model by email.

    It returns a function for the job queue to call when it records the result. That function puts the emails in the
    outbox.
    """
    # The recipients are read in the transaction that queues the mail, so nobody who has just left is among them.
    return lambda: outbox.enqueue([*_version_emails(announcement), *_model_emails(announcement)])


def _version_emails(announcement: Announcement) -> Iterator[Email]:
    publication = announcement.publication
    if not publication or not publication.page.is_live():
        return
    page = publication.page
    subject = f"{publication.title}: version {publication.number} is out"
    context = {
        "publication": publication,
        "summary": quotable_conclusion(publication),
        "url": site.origin() + publication.get_absolute_url(),
    }
    # A page can have many thousands of followers, so the text and the start of the link are built only once.
    text = get_template("publishing/mail/version.txt").render(context).rstrip()
    url_prefix = followers.unsubscribe_url("0").removesuffix("0")
    confirmed = page.followers.filter(confirmed_at__lte=announcement.created_at).order_by("pk")
    for email, token in confirmed.values_list("email", "unsubscribe_token"):
        unsubscribe_url = url_prefix + token
        yield outbox.compose([email], subject, f"{text}\n{unsubscribe_url}\n", unsubscribe_url, page.mail_topic)


def _model_emails(announcement: Announcement) -> Iterator[Email]:
    entry = announcement.entry
    if not entry:
        return
    subject = f"A new model to measure: {entry.model}"
    with_live_pages = Creator.objects.filter(workspace__in=Page.objects.live().values("workspace"))
    for creator in with_live_pages.filter(hears_of_models=True).select_related("workspace"):
        if not creator.unsubscribe_token:
            creator.unsubscribe_token = followers.new_token()
            creator.save(update_fields=["unsubscribe_token"])
        unsubscribe_url = followers.unsubscribe_url(creator.unsubscribe_token)
        context = {
            "entry": entry,
            "creator": creator,
            "model_url": site.origin() + reverse("model", args=[entry.model]),
            "benchmarks_url": site.origin() + reverse("benchmarks"),
            "unsubscribe_url": unsubscribe_url,
        }
        body = get_template("publishing/mail/model.txt").render(context)
        yield outbox.compose([creator.workspace.primary_owner().email], subject, body, unsubscribe_url, "models")
