"""Mining with the kernel's rules: its limits, and how little history is fetched."""

import re
from datetime import date
from itertools import count

import pytest

from mining.access import ANONYMOUS
from mining.git import mirrors
from tests.mining.kernel.conftest import URL

pytestmark = [pytest.mark.integration, pytest.mark.django_db(transaction=True)]
_numbers = count()


def code_and_test():
    number = next(_numbers)
    return {f"lib/part{number}.c": f"int x = {number};\n", f"lib/part{number}_kunit.c": f"int y = {number};\n"}


def fetched_commits():
    """Returns the ids of all the commits that the mirror has."""
    listed = mirrors._open_mirror(URL, ANONYMOUS).text("cat-file", "--batch-all-objects", "--batch-check")
    return set(re.findall(r"(?m)^(\w+) commit", listed))


def add_old_commits(repo, commits):
    return [repo.commit("Old", code_and_test(), committed=f"2025-01-01T00:{minute:02}Z") for minute in range(commits)]


def test_a_kernel_has_its_own_limits_and_only_c_is_code(repo, mine):
    test = "lib/math/tests/sum_kunit.c"
    expected = {
        repo.commit("15 files", {**code_and_test(), **{f"Documentation/a{n}": "x" for n in range(13)}}): "",
        repo.commit(
            "16 files", {**code_and_test(), **{f"Documentation/b{n}": "x" for n in range(14)}}
        ): "too_many_files",
        repo.commit("800 lines", {**code_and_test(), "a.txt": "x\n" * 798}): "",
        repo.commit("801 lines", {**code_and_test(), "b.txt": "y\n" * 799}): "too_many_lines",
        repo.commit("A header", {test: "1", "include/linux/sum.h": "1"}): "",
        repo.commit(
            "Assembly and Rust", {test: "2", "lib/sum.S": "2", "lib/sum.rs": "2", "lib/Kconfig": "2"}
        ): "no_code",
        repo.commit("KUnit itself", {test: "3", "lib/kunit/test.c": "3", "include/kunit/test.h": "3"}): "no_code",
        repo.commit("A selftest", {"lib/sum.c": "4", "tools/testing/selftests/sum_test.c": "4"}): "no_tests",
    }
    assert {sha: commit.reason for sha, commit in mine().items()} == expected
    assert mine.source.recipe == "linux-kernel-kunit"


def test_only_the_windows_history_is_fetched_and_mining_again_fetches_no_more_of_the_old(repo, mine):
    old = add_old_commits(repo, 30)
    first = repo.commit("New", code_and_test())
    assert {sha: (commit.reason, commit.parent) for sha, commit in mine().items()} == {first: ("", old[-1])}
    assert fetched_commits() == {first, *old[-6:]}
    second = repo.commit("Newer", code_and_test())
    assert set(mine()) == {first, second}
    assert fetched_commits() == {first, second, *old[-6:]}
    assert set(mine(date(2025, 1, 1))) == {first, second, *old}


def test_neither_a_merge_of_an_old_branch_nor_wrong_clocks_hide_a_commit(repo, mine):
    old = add_old_commits(repo, 50)
    hidden = repo.commit("Behind wrong clocks", code_and_test())
    for _ in range(5):
        repo.commit("Wrong clock", code_and_test(), committed="2001-01-01T00:00Z")
    later = repo.commit("Later", code_and_test())
    assert set(mine()) == {hidden, later}
    repo.git("checkout", "-qb", "topic", old[35])
    topic = repo.commit("An old topic", code_and_test(), committed="2025-02-01T00:00Z")
    repo.git("checkout", "-q", "main")
    newest = repo.commit("Before the merge", code_and_test())
    repo.git("merge", "-q", "--no-edit", "topic")
    commits = mine()
    assert {sha: commit.reason for sha, commit in commits.items()} == {
        hidden: "",
        later: "",
        newest: "",
        repo.head(): "merge",
    }
    assert topic in fetched_commits()
    assert old[0] not in fetched_commits()


def test_an_empty_window_and_a_shallow_clone_are_mined_and_another_recipe_gets_the_whole_history(repo, mine, tmp_path):
    old = add_old_commits(repo, 30)
    assert mine() == {}
    assert old[0] not in fetched_commits()
    assert repo.root in mirrors.fetch(URL).text("rev-list", mirrors.HEAD)
    new = [repo.commit("New", code_and_test()) for _ in range(3)]
    repo.git("clone", "-q", "--depth=3", repo.path.as_uri(), tmp_path / "clone")
    del mine.source
    commits = mine(repository=str(tmp_path / "clone"))
    assert [commits[sha].reason for sha in new] == ["root", "", ""]
