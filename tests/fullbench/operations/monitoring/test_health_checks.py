"""The probes and the logs of a running site."""

import json
import socket

import httpx
import pytest

from tests.support.cli import eventually, first_json

pytestmark = pytest.mark.integration


def test_a_public_site_answers_probes_by_any_name_and_logs_json_with_no_secret(at, tmp_path):
    cli = at("installed")
    (tmp_path / "origin").write_text("https://bench.example.org\r\n")
    cli.env |= {"FULLBENCH_ORIGIN_FILE": str(tmp_path / "origin"), "FULLBENCH_LOG_FORMAT": "JSON"}
    with (tmp_path / "log").open("w") as log, cli.background("web", "--port", 0, "--json", stderr=log) as process:
        assert first_json(process)["url"] == "https://bench.example.org"
        with httpx.Client(base_url=(cli.data / "origin").read_text(), trust_env=False) as client:
            assert client.get("/healthz", headers={"Host": "10.0.0.1"}).json() == {"ok": True}
            assert client.get("/readyz").json()["checks"] == {"database": True, "store": True, "migrations": True}
            over_http = client.get("/b", headers={"X-Forwarded-Proto": "http"})
            assert over_http.headers["Location"] == "https://bench.example.org/b"
            page = client.get("/follow/a-secret-token?also=secret")
    assert page.status_code == 404
    assert page.headers["Strict-Transport-Security"] == "max-age=31536000"

    log_text = (tmp_path / "log").read_text()
    last_event = json.loads(log_text.splitlines()[-1])
    assert last_event["message"] == "request"
    assert last_event["route"] == "confirm-follow"
    assert last_event["status"] == 404
    assert "secret" not in log_text


def test_a_site_whose_store_cannot_be_read_is_alive_and_not_ready(at):
    cli = at("installed")
    (cli.data / "files").write_text("Not a folder.")
    with cli.background("web", "--port", 0, "--json") as process:
        url = first_json(process)["url"]
        assert httpx.get(f"{url}/healthz", trust_env=False).status_code == 200
        assert httpx.get(f"{url}/readyz", trust_env=False).status_code == 503


def test_a_site_says_in_its_json_log_why_it_cannot_start(at):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        process = at("installed").run("web", "--port", taken.getsockname()[1], status=1, FULLBENCH_LOG_FORMAT="json")
    event = json.loads(process.stderr)
    assert event["level"] == "ERROR"
    assert event["next"] == "Choose another port with --port."


def test_a_worker_says_in_its_json_log_that_it_has_no_sandbox_and_that_it_has_stopped(at, tmp_path):
    cli = at("installed")
    cli.env |= {"FULLBENCH_LOG_FORMAT": "json", "FULLBENCH_SANDBOX": "bwrap"}
    log_path = tmp_path / "log"
    with log_path.open("w") as log, cli.background("worker", stderr=log):
        assert eventually(lambda: "FULLBENCH_SANDBOX is 'bwrap'" in log_path.read_text(), 30)
    assert json.loads(log_path.read_text().splitlines()[-1])["message"] == "The worker has stopped."
