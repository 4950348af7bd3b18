from datetime import date, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fullbench.errors import Refusal
from mining import dates
from mining.addresses import canonical_url
from mining.git.history import anonymize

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


@given(st.dates(date(1990, 1, 1), date(2099, 1, 1)))
def test_every_way_of_typing_a_date_gives_that_date(day):
    for typed in (f"{day}", f" {day:%Y/%m/%d} ", f"{day.day} {day:%b %Y}", f"{day:%B} {day.day}, {day.year}".upper()):
        assert dates.parse_date(typed) == day


@pytest.mark.parametrize(
    ("typed", "code"), [("03/01/2026", "ambiguous_date"), ("2026-02-30", "bad_date"), ("", "bad_date")]
)
def test_an_unclear_date_is_refused(typed, code):
    with pytest.raises(Refusal) as refusal:
        dates.parse_date(typed)
    assert refusal.value.code == code


def test_a_window_cannot_start_in_the_future_or_end_before_it_starts():
    with pytest.raises(Refusal, match="future"):
        dates.validate_window(dates.today() + timedelta(days=2), None)
    with pytest.raises(Refusal, match="before it starts"):
        dates.validate_window(date(2026, 2, 2), date(2026, 2, 1))


@pytest.mark.parametrize(
    ("message", "kept"),
    [
        ("Thanks to Jane Doe for the report.", "Thanks to a contributor for the report."),
        ("Patch by Ann Author (ann@example.org).", "Patch by a contributor."),
        ("Reported by Jane Doe <jane@example.org> on the list.", "Reported by a contributor on the list."),
        ("Sort by Name, and pin a@1.2", "Sort by Name, and pin a@1.2"),
    ],
)
def test_people_are_taken_out_of_a_message_and_the_sentence_stands(message, kept):
    assert anonymize(message, ["Ann Author"]) == kept
