"""Reads a submitted patch: applies it in a git index, and separates the changes that count from protected ones."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from benchmarks.tasks.definitions import Blueprint
from fullbench.errors import Refusal
from fullbench.host.git import DELETED, Change, encode_path
from fullbench.util.text import decode_text, sanitize
from sandboxes.harness import path_matcher
from sandboxes.workbench.base import Workbench
from sandboxes.workbench.git_trees import PatchDoesNotApply, TreeStore

MAX_PATCH_BYTES = 64 * 2**20

# What Linux allows in one name, and in a path or a link's target, less some room for the work tree's own path.
_MAX_NAME_BYTES = 255
_MAX_PATH_BYTES = 3800
_SYMLINK_MODE = "120000"
_COLOUR_CODE = re.compile(rb"\x1b\[[0-9;:]*[mK]")
_COLOURED_HEADER = re.compile(rb"(?m)^(?:\x1b\[[0-9;:]*[mK])+(?:diff |--- |\+\+\+ |@@ )")


class PatchChanges(NamedTuple):
    """A patch split in two: the changes that will be graded, and the protected paths whose changes are dropped."""

    kept: list[Change]
    dropped_paths: list[str]


def read_changes(bench: Workbench, blueprint: Blueprint, patch: bytes) -> PatchChanges:
    """Applies a patch to a task's base tree, and returns the changes to grade and the protected paths that it drops.

    Raises PatchDoesNotApply if the patch does not apply, or makes a file that could not be written to disk.
    """
    if not patch.strip():
        return PatchChanges([], [])
    changes = bench.trees.changes(bench.base, apply_patch(bench.trees, bench.base, patch))
    is_protected = path_matcher(blueprint.harness.protected)
    protected = {change.path for change in changes if is_protected(change.path)}
    # A file or link in the place of a folder would take the protected files in that folder with it.
    inner_paths = (*protected, *(change.path for change in blueprint.hidden))
    protected |= {str(folder) for path in inner_paths for folder in PurePosixPath(path).parents}
    kept = [change for change in changes if change.path not in protected]
    _require_writable(bench.trees, kept)
    return PatchChanges(kept, [change.path for change in changes if change.path in protected])


def apply_patch(trees: TreeStore, base: str, patch: bytes) -> str:
    """Applies a patch to the git tree `base`, and returns the id of the resulting tree. Raises PatchDoesNotApply.

    Damage to the patch's encoding and line ends is repaired first. Its paths may lack git's `a/` and `b/` prefixes.
    """
    patch = _repair(patch)
    lacks_prefixes = re.search(rb"(?m)^\+\+\+ ", patch) and not re.search(rb'(?m)^(--- "?a|\+\+\+ "?b)/', patch)
    option_sets = [("-p0",), ()] if lacks_prefixes else [()]
    errors = []
    for options in option_sets:
        try:
            return trees.with_patch(base, patch, *options)
        except PatchDoesNotApply as error:
            errors.append(error)
    raise errors[0]


def _repair(patch: bytes) -> bytes:
    """Returns a patch with its encoding, colour codes, Windows line ends and missing final newline repaired.

    Editors, terminals and Windows cause such damage. A patch exactly as git wrote it is not changed.
    """
    try:
        patch = decode_text(patch, "The patch").encode()
    except Refusal:
        # A patch may hold files in any encoding, and their bytes must stay as they are.
        patch = patch.decode("utf-8-sig", errors="surrogateescape").encode(errors="surrogateescape")
    # Only colouring puts a code at the start of a header. Elsewhere, a code may be a file's own content.
    if _COLOURED_HEADER.search(patch):
        patch = _COLOUR_CODE.sub(b"", patch)
    has_only_crlf = re.match(rb"[^\n]*\r\n", patch) and not re.search(rb"(?<!\r)\n", patch)
    if has_only_crlf:
        patch = patch.replace(b"\r\n", b"\n")
    return patch if patch.endswith(b"\n") else patch + b"\n"


def _require_writable(trees: TreeStore, changes: Sequence[Change]) -> None:
    """Raises PatchDoesNotApply if a changed file could not be written to disk, although git's index accepts it.

    That is so if its name or path is too long, or if it is a symbolic link with an impossible target.
    """
    written = [change for change in changes if change.mode != DELETED]
    for change in written:
        path = encode_path(change.path)
        if max(map(len, path.split(b"/"))) > _MAX_NAME_BYTES:
            raise PatchDoesNotApply(f"A name in {sanitize(change.path)[:80]}… is over {_MAX_NAME_BYTES} bytes long.")
        if len(path) > _MAX_PATH_BYTES:
            raise PatchDoesNotApply(f"The path {sanitize(change.path)[:80]}… is over {_MAX_PATH_BYTES:,} bytes long.")
    links = [change for change in written if change.mode == _SYMLINK_MODE]
    if not links:
        return
    blobs = "".join(f"{link.blob}\n" for link in links).encode()
    sizes = trees.text("cat-file", "--batch-check=%(objectsize)", stdin=blobs).split()
    for link, size in zip(links, sizes, strict=True):
        if not 0 < int(size) <= _MAX_PATH_BYTES or b"\0" in trees.run("cat-file", "blob", link.blob):
            raise PatchDoesNotApply(f"The link {sanitize(link.path)[:80]} has a target that no file system can hold.")
