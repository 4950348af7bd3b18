"""Fetching submodules and Git LFS files, from real repositories and a stand-in for the batch API."""

import random
from contextlib import suppress

import pytest

from fullbench.errors import Fault
from fullbench.host.git import DELETED, Repository
from mining.access import Access
from mining.git import lfs_pointers, linked_files, submodules
from mining.git.linked_hosts import HostRules, Unavailable
from sandboxes.workbench.git_trees import open_tree_store
from tests.support import forges, lfs
from tests.support.repos import Repo

pytestmark = pytest.mark.integration

URL = "https://github.com/acme/calc"
PUBLIC = HostRules()
DATA = b"\0\xffdata"


@pytest.fixture
def repo(tmp_path, settings):
    settings.CACHE_DIR = tmp_path / "cache"
    settings.GIT_MIRRORS = [f"https://github.com/={tmp_path.as_uri()}/"]
    return Repo(tmp_path / "acme/calc")


def gather(repo, commits=None, rules=PUBLIC, repository=URL, is_wanted=lambda path: True):
    """Gathers for some commits, and sets `files` on the result to the contents that the last one gets."""
    commits = commits or [repo.head()]
    found = linked_files.gather(repository, Repository(repo.path / ".git"), commits, rules, is_wanted)
    with open_tree_store(found.objects) as store:
        changes = [change for change in found.changes[commits[-1]].values() if change.mode != DELETED]
        found.files = {change.path: store.run("cat-file", "blob", change.blob) for change in changes}
    return found


def commit_lfs_file(repo, server, content=DATA):
    config = f"[lfs]\nurl = {server.url}/acme/calc.git/info/lfs\n"
    return repo.commit("Add", {".gitattributes": lfs.ATTRIBUTES, ".lfsconfig": config, "a.bin": lfs.pointer(content)})


def test_nested_submodules_come_at_their_pins_with_their_own_lfs_files_and_no_other_commit(repo, tmp_path):
    inner = Repo(tmp_path / "acme/inner")
    inner.commit("Start", {".gitattributes": lfs.ATTRIBUTES, "a.bin": lfs.store_locally(inner, DATA)})
    corpus = Repo(tmp_path / "acme/corpus")
    corpus.commit("Earlier", {"case.txt": "earlier"})
    lfs.add_submodule(corpus, "inner", "../inner.git", inner.head())
    pinned = corpus.commit("Pinned", {"case.txt": "pinned"})
    corpus.commit("Later", {"case.txt": "later"})
    lfs.add_submodule(repo, "tests/corpus", "git@github.com:Acme/Corpus.git", pinned)
    repo.commit("Add")

    found = gather(repo)
    assert found.files["tests/corpus/case.txt"] == b"pinned"
    assert found.files["tests/corpus/inner/a.bin"] == DATA
    assert found.fetched_paths == ("tests/corpus", "tests/corpus/inner", "tests/corpus/inner/a.bin")
    with open_tree_store(found.objects) as store:
        assert store.text("cat-file", "--batch-all-objects", "--batch-check").count(" commit ") == 2


@pytest.mark.parametrize(
    ("url", "reason"),
    [
        ("https://elsewhere.invalid/acme/corpus", "not among the allowed hosts"),
        ("/srv/acme/corpus", "not that of a remote repository"),
        ("ext::sh -c true", "not that of a remote repository"),
        ("../gone", "is private, or does not exist"),
        ("../calc", "no longer holds the commit"),
    ],
)
def test_a_submodule_that_cannot_be_had_is_left_out_with_the_reason(repo, url, reason):
    lfs.add_submodule(repo, "corpus", url, "1" * 40)
    repo.commit("Add")
    found = gather(repo)
    assert reason in found.left_out["corpus"]
    assert found.changes == {repo.head(): {}}


def test_a_private_submodule_is_fetched_with_the_token_for_its_host(repo, tmp_path):
    corpus = Repo(tmp_path / "acme/corpus")
    lfs.add_submodule(repo, "corpus", "../corpus.git", corpus.commit("Start", {"case.txt": "private"}))
    repo.commit("Add")
    with forges.serving(tmp_path) as forge:

        def gather_with(token):
            rules = HostRules(allows_any_host=True, access_for=lambda url: Access(1, token, forge.certificate))
            return gather(repo, rules=rules, repository=f"{forge.url}/acme/calc")

        assert "does not open it" in gather_with("made-up-wrong-token").left_out["corpus"]
        assert gather_with(forges.TOKEN).files == {"corpus/case.txt": b"private"}


def test_a_checkout_gives_the_submodule_that_it_has_already_fetched(repo, tmp_path):
    corpus = Repo(tmp_path / "corpus")
    lfs.add_submodule(repo, "corpus", "https://elsewhere.invalid/a/b", corpus.commit("Start", {"case.txt": "own"}))
    repo.commit("Add")
    repo.git("clone", "-q", "--bare", corpus.path, ".git/modules/corpus")
    assert gather(repo, repository=str(repo.path)).files == {"corpus/case.txt": b"own"}


def test_what_is_over_the_limit_is_left_out_and_the_rest_is_kept(repo, tmp_path, settings):
    settings.LINKED_FILES_MB = 1
    large = Repo(tmp_path / "acme/large")
    lfs.add_submodule(repo, "large", "../large", large.commit("Start", {"zeros": bytes(2**21)}))
    pointers = {"small.bin": lfs.store_locally(repo, DATA), "large.bin": lfs.store_locally(repo, bytes(2**21))}
    repo.commit("Add", {".gitattributes": lfs.ATTRIBUTES, **pointers})
    found = gather(repo)
    assert found.files == {"small.bin": DATA}
    assert ["FULLBENCH_LINKED_FILES_MB" in reason for reason in found.left_out.values()] == [True, True]


def test_only_the_wanted_paths_are_fetched(repo):
    lfs.add_submodule(repo, "gone", "../gone", "1" * 40)
    repo.commit("Add", {".gitattributes": lfs.ATTRIBUTES, "a.bin": lfs.store_locally(repo, DATA)})
    found = gather(repo, is_wanted=lambda path: False)
    assert found.files == {}
    assert found.left_out == {}


def test_lfs_files_come_from_the_mirrors_batch_api_in_batches_and_only_once(repo, settings):
    contents = {f"data/{number}.bin": b"%d" % number for number in range(101)}
    pointers = {path: lfs.pointer(content) for path, content in contents.items()}
    repo.commit("Add", {".gitattributes": lfs.ATTRIBUTES, "example.txt": lfs.pointer(DATA), **pointers})
    with lfs.serving(*contents.values()) as server:
        settings.GIT_MIRRORS = [f"https://github.com/={server.url}/"]
        assert gather(repo).files == contents
    assert server.requests[0] == ("/acme/calc.git/info/lfs/objects/batch", None)
    assert gather(repo).files == contents


def test_a_file_is_left_out_of_both_commits_if_one_version_is_missing(repo):
    with lfs.serving(DATA) as server:
        commits = [commit_lfs_file(repo, server), commit_lfs_file(repo, server, b"lost")]
        found = gather(repo, commits, HostRules(allows_any_host=True))
    assert found.left_out == {"a.bin": "The LFS server does not have it."}
    assert found.changes == {commit: {} for commit in commits}


@pytest.mark.parametrize(("sent", "reason"), [(b"\0\xffevil", "does not match"), (DATA * 2, "more than was asked")])
def test_content_that_is_not_the_pointers_is_refused(repo, sent, reason):
    with lfs.serving() as server:
        server.objects[lfs.oid_of(DATA)] = sent
        commit_lfs_file(repo, server)
        assert reason in gather(repo, rules=HostRules(allows_any_host=True)).left_out["a.bin"]


def test_a_server_that_is_down_is_a_fault_and_one_that_refuses_is_not(repo):
    with lfs.serving(DATA) as server:
        commit_lfs_file(repo, server)
        server.status = 502
        with pytest.raises(Fault, match="answered 502"):
            gather(repo, rules=HostRules(allows_any_host=True))
        server.status = 403
        assert "answered 403" in gather(repo, rules=HostRules(allows_any_host=True)).left_out["a.bin"]


def test_a_repository_cannot_name_an_lfs_host_that_the_operator_has_not_allowed(repo):
    with lfs.serving(DATA) as server:
        commit_lfs_file(repo, server)
        assert "not among the allowed hosts" in gather(repo).left_out["a.bin"]
    assert server.requests == []


def test_a_shared_site_does_not_download_from_a_private_address(repo, settings):
    with lfs.serving(DATA) as server, lfs.serving(DATA) as storage:
        settings.GIT_HOSTS = [server.host]
        server.downloads_at = storage.url
        commit_lfs_file(repo, server)
        assert "private or loopback address" in gather(repo).left_out["a.bin"]
    assert storage.requests == []


def test_the_token_goes_to_the_lfs_server_and_not_to_its_storage(repo, tmp_path):
    tls, authority = forges.certificate(tmp_path)
    rules = HostRules(allows_any_host=True, is_local=True, access_for=lambda url: Access(1, forges.TOKEN, authority))
    with lfs.serving(DATA, tls=tls) as server, lfs.serving(DATA, tls=tls) as storage:
        server.downloads_at = storage.url
        commit_lfs_file(repo, server)
        assert gather(repo, rules=rules).files == {"a.bin": DATA}
    assert server.requests[0][1].startswith("Basic ")
    assert [authorization for _, authorization in storage.requests] == [None, None]


def test_the_nearest_attributes_decide_which_files_are_pointers():
    attributes = {
        ".gitattributes": b"*.bin filter=lfs\nplain.bin -filter\nmy[[:space:]]file filter=lfs\n[ filter=lfs\n",
        "raw/.gitattributes": b"*.bin !filter\n/kept.bin filter=lfs\n",
    }
    paths = ["a.bin", "plain.bin", "my file", "raw/a.bin", "raw/kept.bin", "a.txt"]
    found = lfs_pointers.find_pointers(attributes | dict.fromkeys(paths, lfs.pointer(DATA).encode()))
    assert sorted(found) == ["a.bin", "my file", "raw/kept.bin"]


def test_a_damaged_pointer_is_no_pointer_or_a_well_formed_one():
    rng = random.Random(1)
    for _ in range(2000):
        content = rng.randbytes(rng.randrange(50))
        text = bytearray(lfs.pointer(content).encode())
        assert lfs_pointers.parse_pointer(bytes(text)) == (lfs.oid_of(content), len(content))
        text[rng.randrange(len(text))] = rng.randrange(256)
        if damaged := lfs_pointers.parse_pointer(bytes(text)):
            assert len(bytes.fromhex(damaged.oid)) == 32


def test_no_address_leads_a_public_repository_off_the_allowed_hosts():
    rng = random.Random(2)
    parts = ["../", "./", "/", "//", "https://", "git@", "file://", "github.com", "evil.invalid", ":", "@", "a", "["]
    resolved = set()
    for _ in range(5000):
        with suppress(Unavailable):
            resolved.add(submodules.resolve_url(URL, "".join(rng.choices(parts, k=rng.randrange(8))), PUBLIC))
    assert len(resolved) > 20
    assert [url for url in resolved if not url.startswith("https://github.com/")] == []
