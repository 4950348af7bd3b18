"""The checks of a public site's settings."""

import base64
import re
import subprocess
import sys

import pytest

from fullbench.operations.doctor import deployment
from tests.support.users import ROOT


def example_settings():
    """Returns the variables of the example file, filled in as an operator would."""
    text = (ROOT / "deploy/fullbench.env.example").read_text().replace("mail.example.org", "mail.test")
    variables = dict(line.split("=", 1) for line in text.splitlines() if line and not line.startswith("#"))
    return {
        name: value or base64.b64encode(bytes(range(48 if "SECRET" in name else 32))).decode()
        for name, value in variables.items()
    }


@pytest.mark.integration
def test_with_no_settings_each_warning_names_a_variable_to_set(fresh):
    failures = [finding for finding in fresh.json("doctor", "--deploy", status=1)["findings"] if not finding["ok"]]
    assert len(failures) == 9
    assert [finding for finding in failures if not re.search("FULLBENCH_|_URL", finding["cure"])] == []


@pytest.mark.integration
def test_with_the_example_settings_there_is_no_warning(fresh):
    argv = [sys.executable, ROOT / "manage.py", "check", "--deploy", "--fail-level", "DEBUG"]
    env = example_settings() | {"DATABASE_URL": "postgres:///none", "DJANGO_SETTINGS_MODULE": "fullbench.settings"}
    process = subprocess.run(argv, capture_output=True, **fresh.options(**env))
    assert process.stdout == "System check identified no issues (0 silenced).\n"


def test_a_key_and_a_proxy_that_cannot_work_are_found(settings):
    settings.SIGNING_KEY = "A" * 64
    settings.TRUSTED_PROXIES = ["nginx"]
    warnings = {warning.id for warning in deployment.django_check()}
    assert "fullbench.W007" in warnings
    assert "fullbench.W008" in warnings


def test_misspelt_and_half_given_settings_are_named(monkeypatch, settings):
    for name in ("RELEASE_REVEIW", "S3_KEY_ID", "KEY_EXAMPLE_ORG", "CONTACT_FILE"):
        monkeypatch.setenv(f"FULLBENCH_{name}", "x")
    settings.STRIPE_KEY = "made-up"
    settings.DEFAULT_FROM_EMAIL = "nobody"
    settings.MAIL = {"EMAIL_HOST": "mail.example.org"}
    warnings = " ".join(f"{warning.msg} {warning.hint}" for warning in deployment.django_check())
    assert "no effect: FULLBENCH_RELEASE_REVEIW, FULLBENCH_S3_KEY_ID." in warnings
    assert "Mail goes to the example's server" in warnings
    assert "WEBHOOK_SECRET" in warnings
    assert "MAIL_FROM" in warnings
    assert "CLIENT_SECRET" not in warnings
