"""Pruning removes what has gone unused for longest, and nothing that is in use."""

import os
import time

import pytest

from fullbench.host import caches
from fullbench.operations.cleanup import cache_pruning
from fullbench.operations.cleanup.cache_pruning import Pruned

MB = 2**20


def set_age(path, hours):
    moment = time.time() - hours * 3600
    os.utime(path, (moment, moment))


@pytest.fixture
def entry(settings, tmp_path):
    """A function that makes an entry of 1 MB, last used some hours ago, in a cache of the test's own."""
    settings.CACHE_DIR = tmp_path / "cache"

    def make_entry(name, hours_ago, content=None):
        def build(folder):
            (folder / "file").write_bytes(content or os.urandom(MB))
            caches.deduplicate_files(folder)

        path = caches.get_or_build("environments", name, build)
        set_age(caches.last_use_marker(path), hours_ago)
        return path

    return make_entry


def test_what_has_gone_longest_unused_goes_first_and_a_shared_file_counts_once(entry):
    shared = os.urandom(MB)
    paths = [entry("new", 2, shared), entry("twin", 3, shared), entry("middle", 4), entry("old", 5)]
    assert cache_pruning.prune(2 * MB, dry_run=True).removed == ["environments/old"]
    assert all(path.exists() for path in paths)

    expected = Pruned(removed=["environments/middle", "environments/old"], freed_bytes=2 * MB, kept_bytes=MB)
    assert cache_pruning.prune(MB) == expected
    assert [path.name for path in paths if path.exists()] == ["new", "twin"]
    assert len(list(caches.folder("shared").iterdir())) == 1


def test_what_is_in_use_or_was_just_now_is_kept_and_what_was_removed_is_built_again(entry):
    with caches.pin_entries():
        pinned = entry("pinned", 9)
        recent = entry("recent", 0.5)
        assert cache_pruning.prune(0).removed == []
    assert cache_pruning.prune(0).removed == ["environments/pinned"]
    assert recent.exists()
    assert entry("pinned", 0, b"again") == pinned
    assert (pinned / "file").read_bytes() == b"again"


def test_pruning_leaves_neither_the_record_nor_in_time_the_lock_of_an_entry(settings, tmp_path):
    settings.CACHE_DIR = tmp_path
    entry = caches.get_or_build("trees", "old", lambda folder: (folder / "file").write_text("Code"))
    (tmp_path / "trees/old.lock").touch()
    set_age(caches.last_use_marker(entry), 365 * 24)
    set_age(tmp_path / "trees/old.lock", 365 * 24)
    cache_pruning.prune(0)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


@pytest.mark.integration
def test_the_command_needs_no_database_and_leaves_folders_that_it_did_not_make(entry, settings, fresh):
    entry("old", 5)
    photos = settings.CACHE_DIR / "photos/2020"
    photos.mkdir(parents=True)
    os.utime(photos, (0, 0))
    fresh.env["FULLBENCH_CACHE_DIR"] = str(settings.CACHE_DIR)
    assert fresh.json("prune")["freed_bytes"] == 0
    assert fresh.json("prune", "--to", 0)["freed_bytes"] == MB
    assert not fresh.data.exists()
    assert photos.exists()
