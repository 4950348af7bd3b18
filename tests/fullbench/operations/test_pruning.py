import os
import time

import pytest

from fullbench.host import caches
from fullbench.operations.cleanup import cache_pruning
from tests.support.cli import Cli

MB = 2**20


@pytest.fixture
def entry(settings, tmp_path):
    settings.CACHE_DIR = tmp_path / "cache"

    def make(name, hours_ago, content=None):
        def build(folder):
            (folder / "file").write_bytes(content or os.urandom(MB))
            caches.deduplicate_files(folder)

        path = caches.get_or_build("environments", name, build)
        os.utime(caches.mark_of(path), (when := time.time() - hours_ago * 3600, when))
        return path

    return make


def test_what_has_gone_longest_unused_goes_first_and_a_shared_file_counts_once(entry):
    same = os.urandom(MB)
    paths = [entry("new", 2, same), entry("twin", 3, same), entry("middle", 4), entry("old", 5)]
    assert cache_pruning.prune(2 * MB, only_looks=True).removed == ["environments/old"]
    assert all(path.exists() for path in paths)
    assert cache_pruning.prune(MB) == cache_pruning.Pruned(["environments/middle", "environments/old"], 2 * MB, MB)
    assert ([path.exists() for path in paths], len(list(caches.folder("shared").iterdir()))) == (
        [True, True, False, False],
        1,
    )


def test_what_is_in_use_or_was_just_now_is_kept_and_what_went_is_built_again(entry):
    with caches.in_use():
        held, recent = entry("held", 9), entry("recent", 0.5)
        assert cache_pruning.prune(0).removed == []
    assert (cache_pruning.prune(0).removed, recent.exists()) == (["environments/held"], True)
    assert (entry("held", 0, b"again") / "file").read_bytes() == (held / "file").read_bytes() == b"again"


def test_the_command_needs_no_database_and_leaves_what_is_not_ours(entry, settings, tmp_path):
    entry("old", 5)
    (own := settings.CACHE_DIR / "photos/2020").mkdir(parents=True)
    os.utime(own, (0, 0))
    cli = Cli(tmp_path / "data", tmp_path)
    cli.env["FULLBENCH_CACHE_DIR"] = str(settings.CACHE_DIR)
    assert [cli.json("prune", *flags)["freed_bytes"] for flags in ([], ["--to", 0])] == [0, MB]
    assert (cli.data.exists(), own.exists()) == (False, True)
