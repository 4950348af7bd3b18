"""Lists of repositories, as people paste and save them."""

import random

import pytest

from benchmarks.suites import change_ids, repository_lists
from fullbench.errors import Refusal
from mining import sources

BOTH = ["https://github.com/pallets/click", "https://github.com/spf13/cobra"]


def read(text):
    return repository_lists.resolve_each(repository_lists.parse_list(text, "repos.csv"), sources.resolve_repository)


@pytest.mark.parametrize(
    "text",
    [
        "pallets/click\nspf13/cobra",
        "\r\n  https://github.com/Pallets/click.git \r\n\r\ngit@github.com:spf13/cobra.git\r\npallets/click/\r\n",
        "# Ours, and theirs\npallets/click  # The first, and best\nwww.github.com/spf13/cobra/tree/main\n",
        "- [click](https://github.com/pallets/click)\n2. <https://github.com/spf13/cobra>\n",
        "pallets/click, spf13/cobra,\n",
        "repository\npallets/click\nspf13/cobra\n",
        'name,Repo URL,notes\nclick,https://github.com/pallets/click,"small, and/or quick"\n,,\ncobra,spf13/cobra,x\n',
        "Our repositories\n\nname;url\nclick;pallets/click\ncobra;spf13/cobra\n",
        "sep=;\nname;url\nclick;pallets/click\ncobra;spf13/cobra\n",
        "```\npallets/click\nspf13/cobra\n```\n",
        "stars;url\n1,5;pallets/click\n2;spf13/cobra\n",
        "click\tpallets/click\t2026/01/02\ncobra\tspf13/cobra\t3/4\n",
    ],
)
def test_each_form_gives_the_same_repositories(text):
    assert read(text) == BOTH


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("pallets/click\n\nnot an address\n", "Line 3 of repos.csv: 'not an address' is not the address"),
        ("pallets/click\nhttps://example.org/a/b\n", "Line 2 of repos.csv: 'example.org' is not among"),
        ("name,url\nclick,pallets/click\ncobra,\n", "Line 3 of repos.csv has nothing in the column"),
        ("click,pallets/click,spf13/cobra\n", "Line 1 of repos.csv has several cells"),
    ],
)
def test_a_bad_line_is_named(text, message):
    with pytest.raises(Refusal) as raised:
        read(text)
    assert raised.value.message.startswith(message)


@pytest.mark.parametrize("seed", range(50))
def test_any_text_gives_addresses_or_a_refusal_that_names_a_line(seed):
    chance = random.Random(seed)
    pieces = ["a/b", "url", ",", ";", "\t", '"', "\n", "\r", "#", " ", "- ", "[x](c/d)", "\0", "é"]
    try:
        addresses = read("".join(chance.choices(pieces, k=12)))
    except Refusal as refusal:
        addresses = [refusal.message.replace("Line ", "https://github.com/", 1)]
    assert all(address.startswith("https://github.com/") for address in addresses)


def diff(path, *lines):
    return f"diff --git a/{path} b/{path}\n--- a/{path}\n+++ b/{path}\n@@ -1 +1 @@\n{chr(10).join(lines)}\n".encode()


def test_a_change_is_the_same_in_a_vendored_copy_and_a_tiny_one_only_with_the_same_tests():
    lines = [f"+value = {number}" for number in range(6)]
    own = change_ids.digest_changes(diff("a.py", " context", *lines), diff("t.py", "+import a"))
    assert own == change_ids.digest_changes(diff("vendor/a.py", *lines), diff("t.py", "+import vendor.a"))
    tiny = [change_ids.digest_changes(diff("a.py", lines[0]), diff("t.py", f"+assert {name}")) for name in "aab"]
    assert tiny[0] == tiny[1] != tiny[2]
