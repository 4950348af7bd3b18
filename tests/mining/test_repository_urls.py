"""Turning pasted repository addresses into canonical URLs."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fullbench.errors import Refusal
from mining.repository_urls import canonical_url

HOSTS = ["github.com", "gitlab.com"]


@pytest.mark.parametrize(
    "pasted",
    [
        *("pallets/click", "github.com/pallets/click", "https://www.github.com/pallets/click.git", " Pallets/Click\n"),
        *("http://github.com/pallets/click/", "https://github.com/pallets/click/tree/main/src"),
        *("git@github.com:pallets/click.git", "HTTPS://GitHub.com/pallets/click?tab=readme#top", "pallets/click.git/"),
    ],
)
def test_every_way_of_pasting_gives_one_url(pasted):
    assert canonical_url(pasted, HOSTS) == "https://github.com/pallets/click"


@pytest.mark.parametrize("ending", ["", ".git", "/-/tree/main/src", "/tree/main", "/-/merge_requests/1"])
def test_gitlab_keeps_its_subgroups(ending):
    assert canonical_url(f"gitlab.com/a/b/c{ending}", HOSTS) == "https://gitlab.com/a/b/c"


@pytest.mark.parametrize(
    "pasted",
    [
        *("", "click", "ssh://github.com/a/b", "file:///etc", "ext::sh -c id", "https://me:secret@github.com/a/b"),
        *("https://github.com:8443/a/b", "-u/x", "a/-b", "example.org/a/b", "github.com.example.org/a/b"),
        *("github.com/a/../b", "github.com/a", "a/b c", "/srv/a/b", "https://a/b"),
    ],
)
def test_anything_else_is_refused_without_repeating_a_password(pasted):
    with pytest.raises(Refusal) as refusal:
        canonical_url(pasted, HOSTS)
    assert "secret" not in str(refusal.value)


@given(st.lists(st.sampled_from([*"/:@.-?# \nAé", "https://", "github.com", "git", "a", "b/c", ".git"])).map("".join))
def test_whatever_is_accepted_is_canonical_and_on_an_allowed_host(pasted):
    try:
        url = canonical_url(pasted, HOSTS)
    except Refusal:
        return
    assert url.startswith("https://github.com/")
    assert canonical_url(url, HOSTS) == url
