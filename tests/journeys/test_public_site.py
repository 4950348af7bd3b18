"""A page whose real run left markers in all that must stay private, on the real server and as static files."""

import base64
import json
import shutil
from pathlib import Path

import httpx
import pytest
from nacl.signing import SigningKey
from playwright.sync_api import expect
from usp.tree import sitemap_tree_for_homepage

from benchmarks.runs.setups.prompts import PROMPT
from benchmarks.scoring import leaderboard
from publishing.signing import signatures
from publishing.snapshot.formats import Snapshot
from sandboxes.scripted import provider as scripted
from tests.benchmarks.runs.helpers import FIX_ADD, KEY, SONNET, is_probe
from tests.support.cli import Cli, first_json
from tests.support.crawling import crawl, file_server
from tests.support.repos import ADDRESS, AUTHOR

SECRET = "sk-planted-0123456789abcdefghij"
TRANSCRIPT_LINE = "planted-transcript-line"
MARKERS = [AUTHOR, ADDRESS, "planted@example.org", PROMPT[:40], TRANSCRIPT_LINE, SECRET, KEY]
TITLE = "Calc <script>alert(1)</script> × é 日本語"


@pytest.fixture
def cli(once, stages, tmp_path):
    """A published page whose model fixes `add`. On the other task it leaves a secret, so that patch is withheld."""
    frozen = stages("frozen")

    def script(request):
        command = FIX_ADD if "sum of its arguments" in str(request) else f"echo {SECRET} > notes.txt"
        return ["touch PROBE.txt"] if is_probe(request) else [f"echo {TRANSCRIPT_LINE}; {command}"]

    def build(folder):
        shutil.copytree(frozen.data, folder / "data")
        builder = Cli(folder / "data", frozen.mirrors)
        builder.env |= {f"FULLBENCH_MINIMUM_{what}": "1" for what in ("TASKS", "ENTRANTS")}
        with scripted.serve_provider(script, KEY) as provider:
            variables = {"ANTHROPIC_API_KEY": KEY, "FULLBENCH_ANTHROPIC_URL": f"{provider.origin}/v1"}
            builder.json(*SONNET, "nothing", **variables)
        return builder.json("publish", "calc", "--address", "calc", "--title", TITLE)

    folder, published = once("planted", build)
    shutil.copytree(folder / "data", tmp_path / "data")
    copy = Cli(tmp_path / "data", frozen.mirrors)
    copy.published = published
    return copy


def leaks(responses):
    return [(url, marker) for url, each in responses.items() for marker in MARKERS if marker.encode() in each.content]


def test_a_crawl_finds_nothing_broken_foreign_or_private_and_after_withdrawal_all_is_gone(cli):
    transcripts = b"".join(cli.blob(digest) for (digest,) in cli.sql("SELECT transcript FROM runs_try"))
    assert TRANSCRIPT_LINE.encode() in transcripts
    assert SECRET.encode() in transcripts
    with cli.background("web", "--port", 0, "--json") as server:
        url = first_json(server)["url"]
        mapped = [each.url for each in sitemap_tree_for_homepage(url, use_known_paths=False).all_pages()]
        assert {f"{url}/b/calc", f"{url}/b/calc/v/1", f"{url}/b/by/local", f"{url}/models/claude-sonnet-5-5"} < set(
            mapped
        )
        unlinked = ["embed", "v/1/embed", "tasks", "vs", "exclusions", "snapshot.json"]
        unlinked.append("vs/claude-code-claude-sonnet-5-5/nothing")
        crawled = crawl(f"{url}/", *mapped, *(f"{url}/b/calc/{part}" for part in unlinked))
        assert crawled.broken == []
        assert crawled.foreign == set()
        assert leaks(crawled.responses) == []
        page_urls = [each for each in crawled.responses if each.startswith(f"{url}/b/calc")]
        assert len(page_urls) >= 24
        assert any(
            "held something like a key" in crawled.responses[each].text for each in page_urls if "/tasks/" in each
        )

        cli.json("rotate-key")
        assert "retired key" in cli.run("verify", f"{url}/b/calc/v/1/tasks/abc").stdout
        assert cli.json("withdraw", "calc") == {
            "name": "calc",
            "address": "calc",
            "digest": cli.published["digest"],
            "withdrawn": True,
        }
        assert {httpx.get(each).status_code for each in page_urls} == {410}
        assert "withdrawn" in cli.refusal("verify", f"{url}/b/calc")["message"]
        saved = cli.run(
            "verify", cli.published["snapshot"], "--keys", f"{url}/.well-known/fullbench-benchmark-keys.json"
        )
        assert "The page was withdrawn on" in saved.stdout
        assert cli.refusal("site", "calc", "--out", "out", "--base-url", url)["code"] == "not_live"
        cli.json("withdraw", "calc", "--undo")
        assert {httpx.get(each, follow_redirects=True).status_code for each in page_urls} == {200}


def test_only_the_embed_shows_inside_another_origin_and_the_browser_checks_the_signature(cli, page, tmp_path):
    with cli.background("web", "--port", 0, "--json") as server, file_server(tmp_path) as other:
        url = first_json(server)["url"]
        page.goto(f"{url}/b/calc")
        page.get_by_role("button", name="Verify the signature").click()
        expect(page.locator("#verdict")).to_contain_text(f"Verified. The snapshot {cli.published['digest'][:12]}")
        assert page.problems == []
        snippet = page.locator("[data-name=Embed] pre").text_content()

        document = json.loads(Path(cli.published["snapshot"]).read_bytes())
        forged = signatures.sign(dict(document["snapshot"]), SigningKey.generate())
        forged["signature"]["key_id"] = document["signature"]["key_id"]
        document["snapshot"]["private_runs"] = 1
        for served, says in ((document, "changed after it was signed"), (forged, "signature was not made")):
            page.route("**/snapshot.json", lambda route, request, served=served: route.fulfill(json=served))
            page.get_by_role("button", name="Verify the signature").click()
            expect(page.locator("#verdict.bad")).to_contain_text(says)

        closed = ["/", "/b", "/b/calc", "/b/calc/tasks", "/b/calc/badge.svg", "/models", "/accounts/login/"]
        frames = "".join(f'<iframe src="{url}{path}"></iframe>' for path in closed)
        (tmp_path / "blog.html").write_text(f'<meta charset="utf-8">{snippet}{frames}')
        page.goto(f"{other}/blog.html")
        expect(page.locator("iframe").first.content_frame.locator("h1")).to_have_text(TITLE)
        assert [frame.url for frame in page.frames if frame.url.startswith(url)] == [f"{url}/b/calc/embed"]
        assert len(page.frames) == 2 + len(closed)


@pytest.mark.slow
def test_the_export_works_from_a_sub_path_and_regrading_catches_a_failed_patch_recorded_as_passed(cli, page, tmp_path):
    stranger = Cli(tmp_path / "stranger", cli.mirrors)
    folder = tmp_path / "www/my bench"
    with file_server(tmp_path / "www") as host:
        url = cli.json("site", "calc", "--out", folder, "--base-url", f" {host}/my bench/ ")["url"]
        crawled = crawl(url, f"{url}embed/")
        assert crawled.broken == []
        assert crawled.foreign == set()
        assert leaks(crawled.responses) == []
        assert len(crawled.responses) >= 24
        page.goto(f"{url}v/1/")
        page.get_by_role("button", name="Verify the signature").click()
        expect(page.locator("#verdict.good")).to_contain_text("Verified.")
        assert page.problems == []

        verified = stranger.json("verify", url, "--regrade")
        assert [check["name"] for check in verified["checks"]][-4:] == ["log", "address", "history", "regrade"]
        assert verified["regrade"] == {"graded": 18, "skipped": 6, "why": {"the patch was withheld": 6}}
        assert not (stranger.data / "fullbench.sqlite3").exists()

    snapshot = json.loads((folder / "snapshot.json").read_bytes())["snapshot"]
    solved, unsolved = snapshot["entrants"][0]["attempts"][::6]
    unsolved |= {"outcome": "passed", "patch": snapshot["entrants"][1]["attempts"][0]["patch"], "patch_absent": None}
    parsed = Snapshot.model_validate(snapshot)
    snapshot["results"] = leaderboard.score(parsed.tasks, parsed.entrants).as_json()
    key = SigningKey(base64.b64decode((cli.data / "secrets/signing.key").read_text()))
    (folder / "snapshot.json").write_text(json.dumps(signatures.sign(snapshot, key)))
    verify = ("verify", folder, "--keys", cli.published["keys"])
    assert stranger.json(*verify, status=1)["checks"][-1]["name"] == "log"
    shutil.rmtree(folder / ".well-known")
    assert "scores 58.3% on 2 tasks" in stranger.run(*verify).stdout
    caught = stranger.json(*verify, "--regrade", status=1)["checks"][-1]["detail"]
    assert f"On task {unsolved['task']}, attempt a1 of claude-code:claude-sonnet-5-5 is recorded as passed" in caught

    shutil.copy(folder / "v/1/snapshot.json", folder)
    (folder / "blobs" / solved["patch"]).write_text("Another patch.")
    assert "has another SHA-256" in stranger.run(*verify, "--regrade", status=1).stdout
