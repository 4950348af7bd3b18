"""Mail is queued, sent by a job, and not kept."""

from datetime import timedelta
from http.server import BaseHTTPRequestHandler

import pytest
from django.core.mail import EmailMessage

from fullbench.jobs import foreground
from fullbench.mail import delivery, outbox
from fullbench.mail.models import Email
from sandboxes.network import socket_servers

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.usefixtures("own_secrets")]


def send_one():
    """Queues a message and runs its job. Returns what is left of its row."""
    EmailMessage("Two\nlines", "A secret link", to=["a@example.org"], connection=outbox.QueueBackend()).send()
    foreground.run_until_done(Email.objects.all())
    return Email.objects.values("state", "epoch", "body").get()


def test_mail_is_sent_by_a_job_and_its_body_is_not_kept(tmp_path):
    assert send_one() == {"state": "done", "epoch": 1, "body": ""}
    [file] = tmp_path.glob("mail/*")
    assert "Subject: Two lines" in file.read_text()


@pytest.mark.integration
def test_mail_that_no_server_takes_is_given_up_and_its_body_is_not_kept(settings, tmp_path, monkeypatch):
    # The port is closed again once the block has ended.
    with socket_servers.serve_on_loopback(BaseHTTPRequestHandler) as port:
        settings.MAIL = {"EMAIL_HOST": "127.0.0.1", "EMAIL_PORT": port}
    monkeypatch.setattr(delivery, "RETRY_PERIOD", timedelta(0))
    assert send_one() == {"state": "failed", "epoch": 1, "body": ""}
    assert list(tmp_path.glob("mail/*")) == []
