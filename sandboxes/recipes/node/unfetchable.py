"""A lock may hold a package that has since been withdrawn, or whose host cannot be reached. Most are not for tests."""

import json
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote

from sandboxes.recipes.node.dependencies import NPM_LOCK
from sandboxes.recipes.project_files import dict_at

_GROUPS = ("dependencies", "devDependencies", "optionalDependencies", "peerDependencies")
_TARBALL = re.compile(r"/((?:@[\w.-]+/)?[\w.-]+)/-/[\w.+-]+\.tgz")


def without(read: Mapping[str, str], log: str) -> tuple[dict[str, str], list[str]]:
    """The manifests and lock less the packages that the log says could not be had, and those packages' names.

    In npm's lock that is any package. In the others it is only one that a manifest names.
    """
    documents = {name: _parsed(read[name]) for name in read if name.endswith(("package.json", NPM_LOCK))}
    locked = dict_at(documents.get(NPM_LOCK), "packages")
    errors = [unquote(line) for line in log.splitlines() if re.search(r"(?i)\berr(or)?\b|ERR_", line)]
    gone = {name for line in errors if "404" in line for name in _TARBALL.findall(line)}
    for place, package in locked.items():
        repository = re.search(r"(?:github|gitlab)\.com[/:]([\w.-]+/[\w-]+)", str(dict_at(package).get("resolved")))
        if repository and any(repository[1] in line for line in errors):
            gone.add(place.rpartition("node_modules/")[2])
    removed = set()
    for holder in (*documents.values(), *locked.values()):
        for group in _GROUPS:
            removed |= {name for name in gone if dict_at(holder, group).pop(name, None) is not None}
    for place in [place for place in locked if place.rpartition("node_modules/")[2] in removed]:
        del locked[place]
    return {**read, **{name: json.dumps(document) for name, document in documents.items()}}, sorted(removed)


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return {}
