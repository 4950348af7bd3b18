"""Pull requests and issues, from a local server that answers as GitHub and GitLab do."""

import json
from http.server import BaseHTTPRequestHandler
from types import SimpleNamespace

import pytest

from mining.forges import api, linked_issues
from sandboxes.network import socket_servers
from sandboxes.scripted import provider as scripted
from tests.benchmarks.tasks.specs.test_specs import spec, use_drafter
from tests.support import calc

pytestmark = pytest.mark.integration

SHA = "ab" * 20
ISSUE = "Sums are wrong\n\nAdding 2 and 3 gives -1, as a contributor found. Write to a contributor"


@pytest.fixture
def forge(settings):
    forge = SimpleNamespace(answers={}, status=None, requests=[])

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            forge.requests.append((self.path, self.headers["authorization"]))
            self.send_response(forge.status or (200 if self.path in forge.answers else 404))
            self.end_headers()
            body = json.dumps(forge.answers.get(self.path, {"message": "Not Found"}))
            # As GitHub will answer once its default is the version of 2026-03-10.
            if self.path.startswith("/repos/") and self.headers["x-github-api-version"] != "2022-11-28":
                body = body.replace("merge_commit_sha", "dropped")
            self.wfile.write(body.encode())

    with socket_servers.serve_on_loopback(Handler) as port:
        forge.url = f"http://127.0.0.1:{port}"
        settings.FORGE_URLS = dict.fromkeys(["github", "gitlab"], forge.url)
        yield forge
    linked_issues._backoffs.clear()


def linked(repository, sha, message):
    return linked_issues.fetch_linked_texts(api.public_client(repository), sha, message)


def add_github_pull_and_issue(forge, sha, body=None, merged_as=None):
    body = body or "<!-- Describe it. -->Adding 2 and 3 gives -1, as @pat found. Write to pat@example.org"
    pull = {"number": 40, "title": "Mend sums", "body": "Closes #7", "merged_at": "2026-03-01T00:00:00Z"}
    forge.answers |= {
        f"/repos/acme/calc/commits/{sha}/pulls": [
            pull | {"number": 39, "merged_at": None},
            pull | {"merge_commit_sha": merged_as or sha, "head": {"sha": "0" * 40}},
        ],
        "/repos/acme/calc/issues/7": {"number": 7, "title": "Sums are wrong", "body": body},
        "/repos/acme/calc/issues/8": {"number": 8, "title": "Another", "body": None, "pull_request": {}},
    }


def test_github_is_asked_in_the_version_that_names_a_pull_request_s_merge_commit(forge):
    add_github_pull_and_issue(forge, SHA)
    assert linked(calc.URL, SHA, "Mend sums").issue.startswith("Sums are wrong")


def test_an_issue_speaks_only_for_the_commit_that_closes_it(forge):
    add_github_pull_and_issue(forge, SHA, merged_as="c" * 40)
    results = [linked(calc.URL, SHA, message) for message in ("Part one", f"fixes {calc.URL}/issues/7", "Fix #8")]
    assert [texts.pull_number for texts in results] == [40, 40, 40]
    assert [texts.issue[:4] for texts in results] == ["", "Sums", ""]


@pytest.mark.parametrize(("confidential", "issue"), [(False, "Wrong\n\nVery"), (True, "")])
def test_gitlab_is_asked_by_its_own_names_and_a_confidential_issue_is_left_alone(forge, settings, confidential, issue):
    settings.FORGE_TOKENS = {"gitlab": "made-up", "github": "other"}
    request = {"iid": 3, "title": "Mend", "description": "Closes #7", "state": "merged", "squash_commit_sha": SHA}
    forge.answers = {
        f"/projects/a%2Fb%2Fc/repository/commits/{SHA}/merge_requests": [request],
        "/projects/a%2Fb%2Fc/issues/7": {"title": "Wrong", "description": "Very", "confidential": confidential},
    }
    assert linked("https://gitlab.com/a/b/c", SHA, "") == linked_issues.LinkedTexts(3, "Mend\n\nCloses #7", issue)
    assert {token for _, token in forge.requests} == {"Bearer made-up"}


@pytest.mark.parametrize(
    ("status", "expected_text"), [(403, "Set FULLBENCH_GITHUB_TOKEN"), (401, "rejected"), (502, "502")]
)
def test_a_forge_that_refuses_is_named_and_not_asked_again(forge, status, expected_text):
    forge.status = status
    for _ in range(3):
        assert expected_text in linked(calc.URL, SHA, "Fixes #7").problem
    assert len(forge.requests) == 1


def test_no_forge_is_asked_about_a_checkout_or_another_host(forge):
    for repository in ("/srv/a", "https://git.example.org/a/b"):
        assert linked(repository, SHA, "Fixes #7") == linked_issues.LinkedTexts()
    assert forge.requests == []


def mined(at, forge, **issue):
    cli = at("installed")
    cli.env["FULLBENCH_GITHUB_API_URL"] = forge.url
    add_github_pull_and_issue(forge, cli.fix, **issue)
    cli.json("mine", calc.URL, "--name", "calc", "--since", "2026-01-01")
    return cli


def test_with_no_key_the_draft_is_the_issue_and_the_pull_request_stays_secret(at, forge):
    cli = mined(at, forge)
    fix, double = cli.json("draft", "calc")["specs"]
    assert fix["text"] == ISSUE
    assert fix["origin"] == "issue"
    assert double["origin"] == "commit_message"
    assert [leak["kind"] for leak in spec(cli, cli.fix, "Make sums right, as #40 does.")["leaks"]] == ["link"]


def test_an_issue_that_gives_the_fix_away_yields_to_the_message(at, forge):
    fix, _ = mined(at, forge, body="Just `return a + b`.").json("draft", "calc")["specs"]
    assert fix["origin"] == "commit_message"
    assert fix["leaks"] == []


def test_a_draft_says_when_the_forge_did_not_answer(at, forge):
    forge.status = 429
    assert "2 specs: Drafted without looking for a linked issue." in mined(at, forge).run("draft", "calc").stdout


def test_a_model_is_given_the_pull_request_and_the_issue_as_data(at, forge):
    cli = mined(at, forge)
    with scripted.serve_provider([]) as provider_server:
        use_drafter(cli, "openai", provider_server)
        cli.json("draft", "calc")
    prompts = [json.loads(request["input"]) for request in provider_server.requests]
    assert [(data["pull_request"], data["issue"]) for data in prompts if "issue" in data] == [("Mend sums", ISSUE)]
