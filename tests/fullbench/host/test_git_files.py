"""Reading only some of a tree's files."""

from fullbench.host.git import Repository
from tests.support.repos import Repo

ODD_NAMES = ["*.py", ":(top)a.py", "-r", "sub folder/é\n.py"]


def test_only_the_named_files_are_listed_whatever_their_names_and_number(tmp_path):
    names = [*ODD_NAMES, *(f"many/{number}.py" for number in range(450))]
    repo = Repo(tmp_path / "repo")
    commit = repo.commit("Start", {name: name for name in [*names, "a.py"]})
    repository = Repository(repo.path / ".git")
    with repository.files(commit, only=[*names, "missing.py"]) as files:
        assert dict(files) == {name: name.encode() for name in names}
    with repository.files(commit, only=[]) as files:
        assert dict(files) == {}
