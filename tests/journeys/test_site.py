"""A visitor and a creator use the real server in real Chromium."""

import httpx
import pytest
from playwright.sync_api import expect

from tests.support.cli import first_json


def test_a_visitor_reads_the_leaderboard_and_verifies_it(at, page):
    cli = at("published")
    with cli.background("web", "--port", 0, "--json") as server:
        url = first_json(server)["url"]
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(url)
        page.get_by_role("link", name="Calc").click()
        expect(page.locator("h1")).to_have_text("Calc <script>alert(1)</script> × é")
        expect(page.locator(".notice")).to_contain_text("no model was measured")

        for row, figures in zip(page.locator(".board tbody tr").all(), cli.said["run"]["entrants"], strict=True):
            interval = figures["all_tasks"]
            expect(row.locator(".score strong")).to_have_text(f"{interval['score'] / 1e4:.1f}%")
            if figures["unranked"] == "control":
                expect(row.locator("svg")).to_have_count(0)
                continue
            axis, dot = (row.locator(part).bounding_box() for part in ("svg", "circle"))
            assert (dot["x"] + dot["width"] / 2 - axis["x"]) / axis["width"] == pytest.approx(
                interval["score"] / 1e6, abs=0.01
            )
            assert row.locator(".bar").get_attribute("x2") == f"{interval['upper'] / 1e4:.2f}%"

        page.set_viewport_size({"width": 360, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert page.problems == []
        assert all(request.startswith(url) for request in requests)
        links = {link.get_attribute("href") for link in page.locator("main a[href^='/']").all()}
        assert len(links) >= 5
        answers = {link: httpx.get(url + link, follow_redirects=True) for link in links}
        assert {answer.status_code for answer in answers.values()} == {200}
        redirected = {link: answer.url.path for link, answer in answers.items() if answer.history}
        assert redirected == {"/b/calc/add-a-model": "/accounts/login/"}

        assert cli.json("verify", f"{url}/b/calc")["digest"] == cli.said["publish"]["digest"]
        assert cli.json("verify", f"{url}/b/calc/v/1/snapshot.json")["ok"]
        [(transcript,)] = cli.sql("SELECT transcript FROM runs_try WHERE id = 1")
        for path in (f"/b/calc/blobs/{transcript}", "/b/calc/v/2", "/b/none", f"/b/calc/v/{10**30}"):
            assert httpx.get(url + path).status_code == 404
        tag = httpx.get(f"{url}/b/calc").headers["etag"]
        assert httpx.get(f"{url}/b/calc", headers={"if-none-match": tag}).status_code == 304


def test_a_creator_signs_in_once_by_the_link_and_watches_work_happen(at, page):
    cli = at("validated")
    with cli.background("serve", "--port", 0, "--json") as server:
        started = first_json(server)
        page.goto(started["sign_in"])
        page.get_by_role("link", name="calc", exact=True).click()
        expect(page.locator(".next")).to_contain_text("Freeze a version")
        cli.json("freeze", "calc")
        expect(page.locator(".steps")).to_contain_text("version 1: 2 tasks", timeout=30_000)
        assert page.problems == []
        page.goto(f"{started['url']}/admin/runs/catalogueentry/")
        expect(page.locator("#result_list")).to_contain_text("gpt-6.2-sol")
        assert httpx.get(started["sign_in"]).status_code == 403
        assert cli.refusal("web", "--port", started["url"].rpartition(":")[2])["code"] == "port_unavailable"
