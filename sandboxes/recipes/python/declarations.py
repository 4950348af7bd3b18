"""What a Python project says that it needs, wherever it says so."""

import configparser
import re
import tomllib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from packaging.utils import canonicalize_name

from sandboxes.recipes.project_files import dict_at, read_text
from sandboxes.recipes.python import requirements, setup_py

_FOR_TESTS = re.compile(r"(unit[-_]?)?test(s|ing)?")
_FOR_DEVELOPMENT = re.compile(r"dev(el|elop|elopment)?|local")
_FOR_RUNNING = ("base", "common", "core", "default", "main", "prod", "production", "runtime")
_MODULES = {"pillow": "pil", "beautifulsoup4": "bs4", "scikit-learn": "sklearn", "attrs": "attr"}
_REQUIREMENTS_FILE = re.compile(
    r"(?:requirements[-_./](?P<after>\w+)|(?P<before>\w+)[-_/]requirements|requirements)\.(?:txt|in)"
)


@dataclass
class Declarations:
    name: str = ""
    requires_python: str = ""
    classifiers: list[str] = field(default_factory=list)
    runtime: list[str] = field(default_factory=list)
    extras: dict[str, list[str]] = field(default_factory=dict)
    # Dependency groups, requirements files and tox's deps, by name.
    groups: dict[str, list[str]] = field(default_factory=dict)
    build: list[str] = field(default_factory=list)
    locked: list[str] = field(default_factory=list)

    def for_tests(self, imported: Collection[str] = ()) -> list[str]:
        """The groups named for testing, or failing that for development, and what else of any group is imported."""
        named = [*self.extras.items(), *self.groups.items()]
        testing, development = (
            [line for name, group in named if wanted.fullmatch(name.lower()) for line in group]
            for wanted in (_FOR_TESTS, _FOR_DEVELOPMENT)
        )
        # The runner's settings may count on any plugin that its developers have.
        plugins = [line for line in development if re.match(r"\s*pytest[-_]", line)]
        chosen = [*testing, *plugins] if testing else development
        modules = {_bare(name) for name in imported} - {_bare(each.name) for each in requirements.parse(chosen)}
        modules -= {_bare(name) for name in (self.name, *(each.name for each in requirements.parse(self.runtime)))}
        # Groups may disagree on a version, so the first to name a package speaks for it.
        for _, group in named:
            found = [each for each in requirements.parse(group) if _bare(each.name) in modules]
            chosen += map(str, found)
            modules -= {_bare(each.name) for each in found}
        return chosen

    def flatten(self, lines: Iterable[str]) -> tuple[str, ...]:
        """Valid requirements, with each that names the project itself replaced by its extras."""
        extras = {canonicalize_name(name): group for name, group in self.extras.items()}
        found, waiting = set(), requirements.parse(lines)
        while waiting:
            requirement = waiting.pop()
            if canonicalize_name(requirement.name) not in (self.name, requirements.SELF):
                found.add(str(requirement))
                continue
            for extra in requirement.extras:
                waiting += requirements.parse(extras.pop(canonicalize_name(extra), []))
        return tuple(sorted(found))


def read_declarations(files: Mapping[str, bytes]) -> Declarations:
    found, pyproject = Declarations(), toml(files, "pyproject.toml")
    _setuptools(found, files)
    _poetry(found, dict_at(pyproject, "tool", "poetry"))
    _pyproject(found, files, pyproject)
    _requirements_files(found, files)
    _tox(found, files)
    for lock in ("uv.lock", "poetry.lock", "pdm.lock"):
        packages = [each for each in _list(toml(files, lock).get("package")) if isinstance(each, dict)]
        found.locked += [f"{each.get('name')}=={each['version']}" for each in packages if "version" in each]
    found.name = canonicalize_name(found.name)
    return found


def _pyproject(found: Declarations, files: Mapping[str, bytes], pyproject: dict[str, Any]) -> None:
    project = dict_at(pyproject, "project")
    found.name = str(project.get("name", found.name))
    found.requires_python = str(project.get("requires-python", found.requires_python))
    found.classifiers += _lines(project.get("classifiers"))
    found.runtime += _lines(project.get("dependencies"))
    for path in _lines(dict_at(pyproject, "tool", "setuptools", "dynamic", "dependencies").get("file")):
        found.runtime += requirements.read_file(files, path)
    found.extras |= {name: _lines(group) for name, group in dict_at(project, "optional-dependencies").items()}
    groups = dict_at(pyproject, "tool", "pdm", "dev-dependencies") | dict_at(pyproject, "dependency-groups")
    for name in groups:
        _add(found, name, _group(groups, name, set()))
    _add(found, "dev", _lines(dict_at(pyproject, "tool", "uv").get("dev-dependencies")))
    for name, hatch in dict_at(pyproject, "tool", "hatch", "envs").items():
        lines = _lines(dict_at(hatch).get("dependencies")) + _lines(dict_at(hatch).get("extra-dependencies"))
        _add(found, {"default": "dev", "hatch-test": "test"}.get(name, name), lines)
    found.build += _lines(dict_at(pyproject, "build-system").get("requires")) or ["setuptools"]


def _group(groups: dict[str, Any], name: str, seen: set[str]) -> list[str]:
    seen.add(name)
    lines = _lines(groups.get(name))
    for item in _list(groups.get(name)):
        if (included := dict_at(item).get("include-group")) and str(included) not in seen:
            lines += _group(groups, str(included), seen)
    return lines


def _setuptools(found: Declarations, files: Mapping[str, bytes]) -> None:
    config = ini(files, "setup.cfg")
    given = {
        **config.get("metadata", {}),
        **config.get("options", {}),
        "extras_require": config.get("options.extras_require", {}),
        **setup_py.arguments(files.get("setup.py", b"")),
    }
    found.name = str(given.get("name", ""))
    found.requires_python = str(given.get("python_requires", ""))
    found.classifiers += _lines(given.get("classifiers"))
    found.runtime += _lines(given.get("install_requires"))
    found.build += _lines(given.get("setup_requires"))
    found.extras |= {name: _lines(group) for name, group in dict_at(given, "extras_require").items()}
    _add(found, "test", _lines(given.get("tests_require")))


def _poetry(found: Declarations, poetry: dict[str, Any]) -> None:
    def lines(held: dict[str, Any], names: Iterable[str]) -> list[str]:
        return [line for name in names if name in held for line in requirements.from_poetry(name, held[name])]

    declared = dict(dict_at(poetry, "dependencies"))
    found.name = str(poetry.get("name", found.name))
    found.requires_python = requirements.poetry_range(declared.pop("python", "")) or found.requires_python
    found.runtime += lines(declared, [name for name in declared if not dict_at(declared[name]).get("optional")])
    found.extras |= {name: lines(declared, _lines(names)) for name, names in dict_at(poetry, "extras").items()}
    groups = [(name, dict_at(group, "dependencies")) for name, group in dict_at(poetry, "group").items()]
    for name, held in [*groups, ("dev", dict_at(poetry, "dev-dependencies"))]:
        _add(found, name, lines(held, held))


def _requirements_files(found: Declarations, files: Mapping[str, bytes]) -> None:
    is_declared = "dependencies" in dict_at(toml(files, "pyproject.toml"), "project")
    for path in files:
        if not (match := _REQUIREMENTS_FILE.fullmatch(path)):
            continue
        if path.endswith(".in") and f"{path[:-3]}.txt" in files:
            continue
        name, lines = match["after"] or match["before"], requirements.read_file(files, path)
        if name:
            _add(found, name, lines)
        if (not name or name in _FOR_RUNNING) and not is_declared and not found.runtime:
            found.runtime += lines


def _tox(found: Declarations, files: Mapping[str, bytes]) -> None:
    if "[testenv]" not in read_text(files, "tox.ini"):
        return
    testenv = ini(files, "tox.ini").get("testenv", {})
    deps = testenv.get("deps", "").replace("{toxinidir}/", "").splitlines()
    extras = re.findall(r"(?m)(?:^|,)[ \t]*([\w-]+)[ \t\r]*(?=,|$)", testenv.get("extras", ""))
    _add(found, "test", requirements.expand(files, deps) + [f"{requirements.SELF}[{extra}]" for extra in extras])


def toml(files: Mapping[str, bytes], path: str) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(files, path))
    except tomllib.TOMLDecodeError:
        return {}


def ini(files: Mapping[str, bytes], path: str) -> dict[str, dict[str, str]]:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(read_text(files, path))
    except configparser.Error:
        return {}
    return {name: dict(parser[name]) for name in parser.sections()}


def _bare(name: str) -> str:
    """What a package's name and its module's usually have in common."""
    name = canonicalize_name(name)
    return _MODULES.get(name) or re.sub(r"^(python-|py-?)(?=...)|-(python|py|binary)$|-", "", name)


def _add(found: Declarations, group: str, lines: list[str]) -> None:
    found.groups.setdefault(group, []).extend(filter(str.strip, lines))


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _lines(value: Any) -> list[str]:
    return value.splitlines() if isinstance(value, str) else [item for item in _list(value) if isinstance(item, str)]
