"""A store or a key that does not belong with the database is found."""

import shutil

import httpx
import pytest

from tests.support.cli import first_json

pytestmark = pytest.mark.integration

FIRST_KEY = "A" * 43 + "="
SECOND_KEY = "B" * 42 + "A="


def failed_checks(cli, **env):
    """Returns the names of doctor's failures, without the warnings about settings, whose names have a dot."""
    findings = cli.json("doctor", "--deploy", status=1, **env)["findings"]
    return [finding["name"] for finding in findings if not finding["ok"] and "." not in finding["name"]]


def test_a_store_or_a_key_of_another_site_is_found(at):
    cli = at("published")
    cli.json("key", "openai", stdin="made-up-key-0123456789")
    assert failed_checks(cli) == []

    shutil.rmtree(cli.data / "files")
    with cli.background("web", "--port", 0, "--json") as process:
        readiness = httpx.get(f"{first_json(process)['url']}/readyz", trust_env=False)
    assert readiness.status_code == 503
    assert readiness.json()["checks"]["store"] is False
    assert process.returncode == 0

    shutil.rmtree(cli.data / "secrets")
    failures = failed_checks(cli, FULLBENCH_ENCRYPTION_KEYS=FIRST_KEY)
    assert failures == ["encryption key", "secret key", "signing key", "stored files"]


def test_a_new_signing_key_in_the_environment_retires_the_old_at_rotate_key(at):
    cli = at("installed")
    cli.json("rotate-key", FULLBENCH_SIGNING_KEY=FIRST_KEY)
    assert cli.refusal("rotate-key", FULLBENCH_SIGNING_KEY=FIRST_KEY)["code"] == "key_in_environment"
    assert failed_checks(cli, FULLBENCH_SIGNING_KEY=SECOND_KEY) == ["signing key"]

    rotated = cli.json("rotate-key", FULLBENCH_SIGNING_KEY=SECOND_KEY)
    assert [key["retired"] for key in rotated["keys"] if key["key_id"] == rotated["key_id"]] == [False]
    assert [key["retired"] for key in rotated["keys"] if key["key_id"] != rotated["key_id"]] == [True]
    assert failed_checks(cli, FULLBENCH_SIGNING_KEY=FIRST_KEY) == ["signing key"]
    assert failed_checks(cli, FULLBENCH_SIGNING_KEY=SECOND_KEY) == []
