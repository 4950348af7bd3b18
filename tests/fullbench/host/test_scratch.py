"""Scratch folders that are removed in the background."""

import threading

import pytest

from fullbench.host import caches
from tests.support.cli import eventually


@pytest.fixture
def may_remove(monkeypatch):
    """An event for which every removal in another thread waits."""
    event = threading.Event()
    remove_tree = caches.remove_tree

    def remove_when_allowed(path):
        if threading.current_thread() is not threading.main_thread():
            event.wait()
        remove_tree(path)

    eventually(lambda: all(thread.name != "remove scratch" for thread in threading.enumerate()))
    monkeypatch.setattr(caches, "remove_tree", remove_when_allowed)
    yield event
    event.set()


def test_only_two_folders_wait_for_their_removal_and_each_stays_locked(may_remove):
    folders = []
    for _ in range(3):
        with caches.scratch(remove_in_background=True) as folder:
            folders.append(folder)
    assert [folder.exists() for folder in folders] == [True, True, False]
    assert caches.is_scratch_in_use(folders[0])

    may_remove.set()
    eventually(lambda: not any(folder.exists() for folder in folders))


def test_a_folder_whose_block_fails_is_removed_at_once(may_remove):
    with pytest.raises(OSError, match="full"), caches.scratch(remove_in_background=True) as folder:
        raise OSError("The disk is full.")
    assert not folder.exists()
