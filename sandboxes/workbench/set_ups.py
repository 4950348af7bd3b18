"""Stores what a harness's set-up script made of a tree, so that later sandboxes need not run it again."""

import json
from dataclasses import dataclass
from pathlib import Path

from fullbench.host.git import Change, Repository
from sandboxes.builds.errors import BuildFailed
from sandboxes.workbench.git_trees import PatchDoesNotApply, TreeStore

_NEW_FILES = "outputs.json"
_EDITED_FILES = "edits.json"


@dataclass(frozen=True)
class SetUp:
    """A folder that holds the result of one set-up: its /opt/project, and its changes to the tree as git objects.

    Edits to the project's own files are kept apart from new files, since an agent's patch must apply to the
    upstream tree.
    """

    folder: Path

    @property
    def project(self) -> Path:
        """The layer to mount at /opt/project."""
        return self.folder / "project"

    def is_complete(self) -> bool:
        return (self.folder / _NEW_FILES).exists()

    def save_changes(self, trees: TreeStore, tree: str, patch: bytes) -> None:
        """Saves in this folder the changes that a set-up script made to a git tree, and marks the set-up complete.

        `patch` holds the changes. New files and edits to existing files are listed separately. Raises BuildFailed if
        the patch does not apply to `tree`.
        """
        repository = Repository.create(self.folder / "git")
        edited_files, new_files = [], []
        if patch:
            try:
                set_up_tree = trees.with_patch(tree, patch)
            except PatchDoesNotApply as error:
                raise BuildFailed(f"What the set-up left could not be kept: {error}") from error
            repository.add_pack(trees.pack([set_up_tree], without=[tree]))
            with trees.files(tree) as original_files:
                for change in trees.changes(tree, set_up_tree):
                    if change.path in original_files:
                        edited_files.append(change.as_json())
                    else:
                        new_files.append(change.as_json())
        (self.folder / _EDITED_FILES).write_text(json.dumps(edited_files))
        # This file is written last, because it marks the set-up as complete.
        (self.folder / _NEW_FILES).write_text(json.dumps(new_files))

    def new_files(self, trees: TreeStore) -> list[Change]:
        """Returns the files that the set-up added to the tree, and makes their contents available to `trees`."""
        return self._load(trees, _NEW_FILES)

    def edited_files(self, trees: TreeStore) -> list[Change]:
        """Returns the set-up's changes to the project's own files, and makes their contents available to `trees`."""
        return self._load(trees, _EDITED_FILES)

    def _load(self, trees: TreeStore, name: str) -> list[Change]:
        changes = [Change(**fields) for fields in json.loads((self.folder / name).read_text())]
        if changes:
            trees.borrow(self.folder / "git/objects")
        return changes
