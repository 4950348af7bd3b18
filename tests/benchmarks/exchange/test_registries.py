"""Reading a registry, and adding an export to one."""

import pytest

from benchmarks.exchange import registries, task_files
from fullbench.errors import Refusal
from tests.support.repos import Repo


def test_a_registry_that_was_saved_on_windows_is_read_and_keeps_its_versions_as_written(tmp_path):
    (tmp_path / "r.json").write_bytes(b'\xef\xbb\xbf\r\n[{"name": "a",\r\n"version": 1.10}]\r\n')
    assert list(map(str, registries.load_entries(str(tmp_path / "r.json")))) == ["a@1.10"]


def test_an_export_gets_an_entry_only_once_its_tasks_are_committed_as_they_stand(tmp_path):
    repo = Repo(tmp_path / "tasks")
    repo.git("remote", "add", "origin", "https://github.com/acme/tasks")
    repo.commit("Old", {"tasks/one/task.toml": "old"})
    repo.write({"tasks/one/task.toml": "new"})
    digests = {"one": task_files.digest_on_disk(repo.path / "tasks/one")}
    assert registries.entry_for_export("calc", "1", repo.path, digests) is None

    commit = repo.commit("New", {"tasks/one/task.toml": "new"})
    [pinned] = registries.entry_for_export("calc", "1", repo.path, digests).tasks
    assert pinned.git_commit_id == commit
    assert pinned.path == "tasks/one"
    assert pinned.digest == digests["one"]


def test_a_version_in_a_registry_never_gets_other_tasks(tmp_path):
    def entry(digest):
        task = registries.PinnedTask(name="one", git_url="/tasks", path="one", digest=digest)
        return registries.Entry(name="calc", version="1", tasks=[task])

    path = tmp_path / "registry.json"
    registries.add_entry(path, entry("sha256:1"))
    registries.add_entry(path, entry("sha256:1"))
    with pytest.raises(Refusal, match="with other tasks"):
        registries.add_entry(path, entry("sha256:2"))
    assert registries.load_entries(str(path)) == [entry("sha256:1")]
