"""Removes from a lock the packages that were withdrawn, or whose host cannot be reached. Tests rarely need them."""

import json
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote

from sandboxes.recipes.node.dependencies import NPM_LOCK
from sandboxes.recipes.project_files import dict_at

_GROUPS = ("dependencies", "devDependencies", "optionalDependencies", "peerDependencies")
_TARBALL = re.compile(r"/((?:@[\w.-]+/)?[\w.-]+)/-/[\w.+-]+\.tgz")


def remove_from(inputs: Mapping[str, str], log: str) -> tuple[dict[str, str], list[str]]:
    """Removes from a project's manifests and lock the packages that, by a build's output, could not be fetched.

    Returns the edited files by path, and the names of the removed packages. Any package can be removed from npm's lock.
    With other package managers, only a package that a manifest names can be removed.
    """
    documents = {path: _parse_json(text) for path, text in inputs.items() if path.endswith(("package.json", NPM_LOCK))}
    locked = dict_at(documents.get(NPM_LOCK), "packages")
    unfetchable = _unfetchable_names(locked, log)
    removed = set()
    for dependent in (*documents.values(), *locked.values()):
        for group in _GROUPS:
            for name in unfetchable:
                if dict_at(dependent, group).pop(name, None) is not None:
                    removed.add(name)
    for path in list(locked):
        if _package_name(path) in removed:
            del locked[path]
    return {**inputs, **{path: json.dumps(document) for path, document in documents.items()}}, sorted(removed)


def _unfetchable_names(locked: Mapping[str, Any], log: str) -> set[str]:
    """Returns the names of the npm packages that a failed build's output, `log`, shows could not be fetched.

    These are the packages whose tarball got a 404, and the `locked` packages whose GitHub or GitLab repository
    appears in an error line.
    """
    errors = [unquote(line) for line in log.splitlines() if re.search(r"(?i)\berr(or)?\b|ERR_", line)]
    names = {name for line in errors if "404" in line for name in _TARBALL.findall(line)}
    for path, package in locked.items():
        repository = re.search(r"(?:github|gitlab)\.com[/:]([\w.-]+/[\w-]+)", str(dict_at(package).get("resolved")))
        if repository and any(repository[1] in line for line in errors):
            names.add(_package_name(path))
    return names


def _package_name(path: str) -> str:
    return path.rpartition("node_modules/")[2]


def _parse_json(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return {}
