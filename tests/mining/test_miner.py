"""Which commits mining records, and why each is eligible or not."""

from datetime import date
from itertools import count

import pytest

from fullbench.errors import Refusal
from fullbench.jobs import foreground
from fullbench.jobs.models import JobQuerySet
from mining import miner, sources
from mining.models import Commit, MiningRun
from tests.support.repos import ADDRESS, AUTHOR, Repo

pytestmark = [pytest.mark.integration, pytest.mark.django_db(transaction=True)]
URL = "https://github.com/acme/history"
_numbers = count()


def code_and_test():
    """Returns a new code file and a new test file, which make a commit eligible."""
    number = next(_numbers)
    return {f"code{number}.py": f"x = {number}\n", f"tests/test_{number}.py": f"y = {number}\n"}


@pytest.fixture
def repo(mirrors):
    repo = Repo(mirrors / "acme/history")
    repo.root = repo.commit("Start", {"calc.py": "x = 1\n", "tests/test_calc.py": "y = 1\n"})
    return repo


@pytest.fixture
def mine(people):
    """Returns a function that mines the repository, and returns its commits by id. It keeps one source, as `source`."""

    def run(since=date(2026, 1, 1), until=None):
        if not hasattr(run, "source"):
            run.source = sources.build_source(people.owner, URL, sources.choose_recipe(URL, ""), since, until)
            run.source.save()
        sources.queue_mining(people.owner, run.source)
        foreground.run_until_done(JobQuerySet(MiningRun))
        run.source.refresh_from_db()
        assert run.source.state == "idle", run.source.latest_run().error
        return {commit.sha: commit for commit in run.source.commits.all()}

    return run


def test_each_commit_gets_the_first_reason_that_applies(repo, mine):
    expected = {
        repo.root: "root",
        repo.commit("Eligible", code_and_test()): "",
        repo.commit('Revert "Eligible"', {**code_and_test(), "a.bin": b"\0"}): "revert",
        repo.commit("revert(calc)!: undo", code_and_test()): "revert",
        repo.commit(f"Undo\n\nThis reverts commit {repo.root}.", code_and_test()): "revert",
        repo.commit("Reverting to defaults is now possible", code_and_test()): "",
        repo.commit("Binary", {**code_and_test(), "b.bin": b"\0\1"}): "binary",
        repo.commit("30 files", {**code_and_test(), **{f"docs/a{n}": "x" for n in range(28)}}): "",
        repo.commit("31 files", {**code_and_test(), **{f"docs/b{n}": "x" for n in range(29)}}): "too_many_files",
        repo.commit("1,500 lines", {**code_and_test(), "a.txt": "x\n" * 1498}): "",
        repo.commit("1,501 lines", {**code_and_test(), "b.txt": "y\n" * 1499}): "too_many_lines",
        repo.commit("Only code", {"calc.py": "x = 2\n"}): "no_tests",
        repo.commit("Deletes a test", {"calc.py": "x = 3\n", "tests/test_calc.py": None}): "no_tests",
        repo.commit("Tests and docs", {"tests/test_z.py": "z", "docs/conf.py": "z", "CHANGES.md": "z"}): "no_code",
        repo.commit("A fixture", {"calc.py": "x = 4\n", "tests/data/a.json": "{}"}): "",
        repo.commit("Empty"): "no_tests",
    }
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{repo.root},vendored")
    repo.git("commit", "-m", "Submodule")
    expected[repo.head()] = "submodule"
    assert {sha: commit.reason for sha, commit in mine().items()} == expected


def test_branches_are_mined_and_a_cherry_pick_is_a_duplicate(repo, mine):
    repo.git("checkout", "-qb", "topic")
    first = repo.commit("On a branch", code_and_test())
    repo.git("checkout", "-q", "main")
    repo.commit("Docs", {"README": "x"})
    repo.git("cherry-pick", first)
    picked = repo.head()
    repo.git("merge", "--no-ff", "-m", "Merge", "topic")
    merge = repo.head()
    repo.git("checkout", "-qb", "unmerged")
    unmerged = repo.commit("Not on the default branch", code_and_test())
    repo.git("checkout", "-q", "main")
    commits = mine()
    assert [commits[sha].reason for sha in (first, picked, merge)] == ["", "duplicate", "merge"]
    assert unmerged not in commits


def test_the_window_is_inclusive_in_utc_and_a_wrong_clock_hides_nothing(repo, mine):
    inside = [repo.commit("a", code_and_test(), committed="2026-04-01T00:00:00Z")]
    repo.commit("before", code_and_test(), committed="2026-04-01T01:00:00+02:00")
    for _ in range(8):
        repo.commit("wrong clock", code_and_test(), committed="1999-01-01T00:00:00Z")
    inside.append(repo.commit("b", code_and_test(), committed="2026-05-01T01:59:59+02:00"))
    repo.commit("after", code_and_test(), committed="2026-05-01T00:00:00Z")
    assert list(mine(date(2026, 4, 1), date(2026, 4, 30))) == inside


def test_the_public_date_is_the_earlier_one_in_utc(repo, mine):
    authored = repo.commit("a", code_and_test(), authored="2025-12-31T23:30:00-02:00", committed="2026-04-05T00:00:00Z")
    committed = repo.commit("b", code_and_test(), authored="2030-01-01T00:00:00Z", committed="2026-04-06T00:00:00Z")
    commits = mine()
    assert [(commits[sha].public_date, commits[sha].public_date_origin) for sha in (authored, committed)] == [
        (date(2026, 1, 1), "author_date"),
        (date(2026, 4, 6), "committer_date"),
    ]


def test_odd_paths_renames_and_encodings_all_work(repo, mine):
    repo.commit("Big", {"big.py": "".join(f"x = {n}\n" for n in range(2000))})
    repo.git("mv", "big.py", ':mo ved "é".py')
    repo.git("config", "i18n.commitEncoding", "ISO-8859-1")
    sha = repo.commit(b"Caf\xe9 \x01 ol\xe9", {"tests/test_\t'ü\n.py": "x"})
    commit = mine()[sha]
    assert commit.reason == ""
    assert commit.message == "Café  olé"
    assert commit.code_files == [':mo ved "é".py']
    assert commit.test_files == ["tests/test_\t'ü\n.py"]


def test_no_author_s_name_or_address_is_stored(repo, mine):
    message = f"Fix it\n\nAs {AUTHOR} expected_text to Other Person <other@example.org>.\n\nCo-authored-by: Third One <{ADDRESS}>"
    repo.commit(message, code_and_test())
    mine()
    stored = str(list(Commit.objects.values()))
    assert [word for word in ("Planted", "example.org", "Other Person", "Third") if word in stored] == []


def test_mining_again_adds_the_new_and_loses_nothing_to_a_force_push(repo, mine):
    dropped = repo.commit("Dropped later", code_and_test())
    mine()
    repo.git("reset", "-q", "--hard", repo.root)
    new = repo.commit("New", code_and_test())
    assert set(mine()) == {repo.root, dropped, new}


def test_mining_stops_after_its_last_batch_and_goes_on_when_asked(repo, mine, monkeypatch):
    monkeypatch.setattr(miner, "ELIGIBLE_PER_BATCH", 2)
    monkeypatch.setattr(miner, "MAX_BATCHES", 2)
    for _ in range(5):
        repo.commit("Eligible", code_and_test())
    assert len(mine()) == 5
    assert mine.source.has_more is True
    assert len(mine()) == 6
    assert mine.source.has_more is False


def test_mining_twice_at_once_records_each_commit_once(repo, mine):
    mine()
    added = [repo.commit("Eligible", code_and_test()) for _ in range(5)]
    MiningRun.objects.bulk_create(MiningRun(source=mine.source) for _ in range(4))
    assert [(sha, commit.reason) for sha, commit in mine().items()][1:] == [(sha, "") for sha in added]


@pytest.mark.parametrize(
    ("name", "code"), [("missing", "repository_not_public"), ("empty", "empty_repository"), ("prose", "no_recipe")]
)
def test_a_repository_that_cannot_be_mined_is_refused_with_the_cause(people, mirrors, name, code):
    Repo(mirrors / "acme/empty")
    Repo(mirrors / "acme/prose").commit("Start", {"README": "x"})
    with pytest.raises(Refusal) as refusal:
        sources.choose_recipe(f"https://github.com/acme/{name}", "")
    assert refusal.value.code == code


JEST = '{"scripts": {"test": "jest"}, "devDependencies": {"jest": "29"}}'


def test_in_a_repository_of_two_languages_a_commit_gets_the_recipe_of_its_tests(repo, mine):
    repo.commit("More", {"package.json": JEST, "more.py": "", "most.py": ""})
    in_python = repo.commit("Python", {**code_and_test(), "web.js": "1"})
    in_node = repo.commit("Node", {"web.js": "2", "calc.py": "x = 2", "tests/web.test.js": "test('a', () => {})"})
    only_data = repo.commit("Data", {"calc.py": "x = 3", "web.js": "3", "tests/data.json": "{}"})
    commits = mine()
    recipes = {sha: mine.source.recipe_for_commit(commits[sha]).name for sha in (in_python, in_node, only_data)}
    assert recipes == {in_python: "python", in_node: "node", only_data: "python"}
    assert commits[in_node].code_files == ["web.js"]


def test_a_repository_in_another_language_is_refused_by_its_name_although_it_has_a_script(mirrors):
    Repo(mirrors / "acme/gem").commit("Start", {"lib/a.rb": "", "lib/b.rb": "", "spec/a_spec.rb": "", "release.py": ""})
    with pytest.raises(Refusal, match="No recipe suits this repository, which is mostly Ruby") as refused:
        sources.choose_recipe("https://github.com/acme/gem", "")
    assert "--settings-file" in refused.value.terminal_advice


@pytest.mark.parametrize(("manifest", "has_problem"), [('{"scripts": {"test": "karma start"}}', True), (JEST, False)])
def test_mining_says_when_no_recipe_knows_the_test_runner(repo, mine, manifest, has_problem):
    repo.commit("To Node", {"package.json": manifest, "calc.py": None, "tests/test_calc.py": None})
    repo.commit("Fix", {"web.js": "1", "test/web.spec.js": "it('a', () => {})"})
    mine()
    assert ("tests are run by none of" in mine.source.recipe_problem) is has_problem
