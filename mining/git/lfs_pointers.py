"""Finds the files of a tree that are Git LFS pointers."""

import posixpath
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from pathspec import GitIgnoreSpec

_POINTER = re.compile(
    rb"version https://git-lfs\.github\.com/spec/v1\r?\noid sha256:([0-9a-f]{64})\r?\nsize (\d{1,15})\r?\n?"
)
_FILTER_ATTRIBUTE = re.compile(r"[-!]?filter(=.*)?")


class Pointer(NamedTuple):
    """What a tree holds in place of a file in Git LFS: the SHA-256 of its content, and its size in bytes."""

    oid: str
    size: int


def parse_pointer(content: bytes) -> Pointer | None:
    """Returns the pointer that a file's content spells out, or None for any other content."""
    match = _POINTER.fullmatch(content)
    return Pointer(match[1].decode(), int(match[2])) if match else None


def find_pointers(files: Mapping[str, bytes]) -> dict[str, Pointer]:
    """Returns the pointers in a tree, by path. A file counts only if `.gitattributes` gives it `filter=lfs`."""
    attributes = {posixpath.dirname(path): files[path] for path in files if path.split("/")[-1] == ".gitattributes"}
    if not any(b"filter=lfs" in content for content in attributes.values()):
        return {}
    # The deepest file that has a matching pattern decides.
    deepest_first = sorted(attributes, key=len, reverse=True)
    rules = [(f"{folder}/" if folder else "", _lfs_patterns(attributes[folder])) for folder in deepest_first]

    def is_in_lfs(path: str) -> bool:
        answers = (spec.check_file(path[len(prefix) :]).include for prefix, spec in rules if path.startswith(prefix))
        return next((answer for answer in answers if answer is not None), False)

    return {path: pointer for path in filter(is_in_lfs, files) if (pointer := parse_pointer(files[path]))}


def _lfs_patterns(attributes: bytes) -> GitIgnoreSpec:
    """Returns patterns that match the files which a `.gitattributes` puts in LFS, and negate those it takes out."""
    spec = GitIgnoreSpec.from_lines([])
    for line in attributes.decode(errors="replace").splitlines():
        match = re.match(r'\s*(?:"([^"]+)"|([^\s#!]\S*))(.*)', line)
        filters = list(filter(_FILTER_ATTRIBUTE.fullmatch, match[3].split())) if match else []
        if match and filters:
            # `git lfs track` writes a space in this way.
            pattern = (match[1] or match[2]).replace("[[:space:]]", " ")
            with suppress(ValueError, re.error):
                spec += GitIgnoreSpec.from_lines([pattern if filters[-1] == "filter=lfs" else f"!{pattern}"])
    return spec
