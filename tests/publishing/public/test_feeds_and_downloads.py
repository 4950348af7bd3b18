"""A page's RSS feeds and downloadable files."""

import csv
import io

import feedparser
import pytest

from publishing.signing import documents


@pytest.mark.parametrize("path", ["/b/feed.xml", "/b/calc/feed.xml"])
def test_a_real_parser_reads_the_feed(publication, client, path):
    feed = feedparser.parse(client.get(path).content, sanitize_html=False)
    assert not feed.bozo
    assert feed.version == "rss20"
    [item] = feed.entries
    assert item.id == f"sha256:{publication.digest}"
    assert item.link.endswith("/b/calc/v/1")
    assert item.summary == f"{publication.conclusion} This is a small sample."


def test_the_csv_has_a_row_for_each_attempt(publication, client):
    rows = list(csv.DictReader(io.StringIO(client.get("/b/calc/results.csv").text)))
    assert len(rows) == 24
    assert rows[0]["cost_usd"] == "0.040000"
    passes_on_the_leaderboard = sum(row.counts.passed for row in documents.load_snapshot(publication).results.rows)
    assert sum(row["outcome"] == "passed" for row in rows) == passes_on_the_leaderboard
