"""Reads what a Python project requires, from pyproject.toml, setup files, requirements files, tox.ini and locks."""

import configparser
import re
import tomllib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from packaging.utils import canonicalize_name

from sandboxes.recipes.project_files import dict_at, read_text
from sandboxes.recipes.python import requirements, setup_py

_TEST_GROUP = re.compile(r"(unit[-_]?)?test(s|ing)?")
_DEVELOPMENT_GROUP = re.compile(r"dev(el|elop|elopment)?|local")
_RUNTIME_GROUPS = ("base", "common", "core", "default", "main", "prod", "production", "runtime")
# Packages whose module has quite another name.
_MODULE_NAMES = {"pillow": "pil", "beautifulsoup4": "bs4", "scikit-learn": "sklearn", "attrs": "attr"}
_REQUIREMENTS_FILE = re.compile(
    r"(?:requirements[-_./](?P<after>\w+)|(?P<before>\w+)[-_/]requirements|requirements)\.(?:txt|in)"
)


@dataclass
class Declarations:
    """The name, Python versions and requirements that a project's packaging files give. Requirements are raw lines."""

    name: str = ""
    requires_python: str = ""
    classifiers: list[str] = field(default_factory=list)
    runtime: list[str] = field(default_factory=list)
    extras: dict[str, list[str]] = field(default_factory=dict)
    # Dependency groups, requirements files and tox's deps, by name.
    groups: dict[str, list[str]] = field(default_factory=dict)
    build: list[str] = field(default_factory=list)
    # The exact versions in the project's lock file.
    locked: list[str] = field(default_factory=list)

    def add_to_group(self, name: str, lines: list[str]) -> None:
        self.groups.setdefault(name, []).extend(filter(str.strip, lines))

    def test_requirements(self, imported: Collection[str] = ()) -> list[str]:
        """Returns the requirement lines that the project's tests need.

        They are the project's test groups with any pytest plugins from its development groups, or the development
        groups if it has no test group. A package from any other group or extra is added if its module is in `imported`.
        """
        testing = self._groups_named(_TEST_GROUP)
        development = self._groups_named(_DEVELOPMENT_GROUP)
        # pytest's settings may rely on any plugin that the developers have.
        plugins = [line for line in development if re.match(r"\s*pytest[-_]", line)]
        chosen = [*testing, *plugins] if testing else development

        present = [self.name, *(requirement.name for requirement in requirements.parse([*chosen, *self.runtime]))]
        return chosen + self.optional_requirements(imported, present)

    def optional_requirements(self, imported: Collection[str], present: Collection[str] = ()) -> list[str]:
        """Returns the lines in any group or extra whose module is in `imported`, except for the packages `present`."""
        chosen: list[str] = []
        missing = set(map(_module_key, imported)) - set(map(_module_key, present))
        # Groups may disagree on a version, so the first group to name a package wins.
        for group in (*self.extras.values(), *self.groups.values()):
            needed = [
                requirement for requirement in requirements.parse(group) if _module_key(requirement.name) in missing
            ]
            chosen += map(str, needed)
            missing -= {_module_key(requirement.name) for requirement in needed}
        return chosen

    def normalize(self, lines: Iterable[str]) -> tuple[str, ...]:
        """Returns the valid requirements among `lines`, sorted and without duplicates.

        A requirement on the project itself, such as `project[test]`, is replaced by the requirements of the extras that
        it names.
        """
        extras = {canonicalize_name(name): group for name, group in self.extras.items()}
        normalized = set()
        pending = requirements.parse(lines)
        while pending:
            requirement = pending.pop()
            if canonicalize_name(requirement.name) not in (self.name, requirements.SELF):
                normalized.add(str(requirement))
                continue
            for extra in requirement.extras:
                pending += requirements.parse(extras.pop(canonicalize_name(extra), []))
        return tuple(sorted(normalized))

    def _groups_named(self, pattern: re.Pattern[str]) -> list[str]:
        groups = [*self.extras.items(), *self.groups.items()]
        return [line for name, group in groups if pattern.fullmatch(name.lower()) for line in group]


def read_declarations(files: Mapping[str, bytes]) -> Declarations:
    """Returns the name, Python versions and requirements that a project's packaging files declare.

    It reads pyproject.toml, setup.cfg, setup.py, requirements files, tox.ini and lock files. Their requirements are
    combined. Where they disagree on the name, the Python versions or an extra, pyproject.toml wins.
    """
    declared = Declarations()
    pyproject = read_toml(files, "pyproject.toml")
    _add_setuptools(declared, files)
    _add_poetry(declared, dict_at(pyproject, "tool", "poetry"))
    _add_pyproject(declared, files, pyproject)
    _add_requirements_files(declared, files, pyproject)
    _add_tox(declared, files)
    _add_locks(declared, files)
    declared.name = canonicalize_name(declared.name)
    return declared


def read_toml(files: Mapping[str, bytes], path: str) -> dict[str, Any]:
    """Returns a parsed TOML file, or an empty dict if it is missing or malformed."""
    try:
        return tomllib.loads(read_text(files, path))
    except tomllib.TOMLDecodeError:
        return {}


def read_ini(files: Mapping[str, bytes], path: str) -> dict[str, dict[str, str]]:
    """Returns an INI file's sections, or an empty dict if it is missing or malformed."""
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(read_text(files, path))
    except configparser.Error:
        return {}
    return {name: dict(parser[name]) for name in parser.sections()}


def _add_setuptools(declared: Declarations, files: Mapping[str, bytes]) -> None:
    setup_cfg = read_ini(files, "setup.cfg")
    options = {
        **setup_cfg.get("metadata", {}),
        **setup_cfg.get("options", {}),
        "extras_require": setup_cfg.get("options.extras_require", {}),
        **setup_py.read_arguments(files.get("setup.py", b"")),
    }
    declared.name = str(options.get("name", ""))
    declared.requires_python = str(options.get("python_requires", ""))
    declared.classifiers += _as_lines(options.get("classifiers"))
    declared.runtime += _as_lines(options.get("install_requires"))
    declared.build += _as_lines(options.get("setup_requires"))
    declared.extras |= {name: _as_lines(group) for name, group in dict_at(options, "extras_require").items()}
    declared.add_to_group("test", _as_lines(options.get("tests_require")))


def _add_poetry(declared: Declarations, poetry: dict[str, Any]) -> None:
    def convert(table: dict[str, Any], names: Iterable[str]) -> list[str]:
        return [line for name in names if name in table for line in requirements.from_poetry(name, table[name])]

    main = dict(dict_at(poetry, "dependencies"))
    declared.name = str(poetry.get("name", declared.name))
    declared.requires_python = requirements.poetry_range(main.pop("python", "")) or declared.requires_python
    declared.runtime += convert(main, [name for name in main if not dict_at(main[name]).get("optional")])
    declared.extras |= {extra: convert(main, _as_lines(names)) for extra, names in dict_at(poetry, "extras").items()}
    groups = [(name, dict_at(group, "dependencies")) for name, group in dict_at(poetry, "group").items()]
    for name, table in [*groups, ("dev", dict_at(poetry, "dev-dependencies"))]:
        declared.add_to_group(name, convert(table, table))


def _add_pyproject(declared: Declarations, files: Mapping[str, bytes], pyproject: dict[str, Any]) -> None:
    project = dict_at(pyproject, "project")
    declared.name = str(project.get("name", declared.name))
    declared.requires_python = str(project.get("requires-python", declared.requires_python))
    declared.classifiers += _as_lines(project.get("classifiers"))
    declared.runtime += _as_lines(project.get("dependencies"))
    for path in _as_lines(dict_at(pyproject, "tool", "setuptools", "dynamic", "dependencies").get("file")):
        declared.runtime += requirements.read_file(files, path)
    declared.extras |= {name: _as_lines(group) for name, group in dict_at(project, "optional-dependencies").items()}
    declared.build += _as_lines(dict_at(pyproject, "build-system").get("requires")) or ["setuptools"]

    groups = dict_at(pyproject, "tool", "pdm", "dev-dependencies") | dict_at(pyproject, "dependency-groups")
    for name in groups:
        declared.add_to_group(name, _expand_group(groups, name, set()))
    declared.add_to_group("dev", _as_lines(dict_at(pyproject, "tool", "uv").get("dev-dependencies")))
    for name, hatch_env in dict_at(pyproject, "tool", "hatch", "envs").items():
        group = {"default": "dev", "hatch-test": "test"}.get(name, name)
        for key in ("dependencies", "extra-dependencies"):
            declared.add_to_group(group, _as_lines(dict_at(hatch_env).get(key)))


def _expand_group(groups: dict[str, Any], name: str, seen: set[str]) -> list[str]:
    """Returns the requirement lines of a pyproject.toml dependency group and of the groups that it includes.

    The name of each visited group is added to `seen`, to avoid loops.
    """
    seen.add(name)
    lines = _as_lines(groups.get(name))
    for item in _as_list(groups.get(name)):
        included = dict_at(item).get("include-group")
        if included and str(included) not in seen:
            lines += _expand_group(groups, str(included), seen)
    return lines


def _add_requirements_files(declared: Declarations, files: Mapping[str, bytes], pyproject: dict[str, Any]) -> None:
    has_runtime_in_pyproject = "dependencies" in dict_at(pyproject, "project")
    for path in files:
        match = _REQUIREMENTS_FILE.fullmatch(path)
        if not match:
            continue
        if path.endswith(".in") and f"{path.removesuffix('.in')}.txt" in files:
            continue
        group = match["after"] or match["before"]
        lines = requirements.read_file(files, path)
        if group:
            declared.add_to_group(group, lines)
        is_runtime = not group or group in _RUNTIME_GROUPS
        if is_runtime and not has_runtime_in_pyproject and not declared.runtime:
            declared.runtime += lines


def _add_tox(declared: Declarations, files: Mapping[str, bytes]) -> None:
    if "[testenv]" not in read_text(files, "tox.ini"):
        return
    testenv = read_ini(files, "tox.ini").get("testenv", {})
    deps = testenv.get("deps", "").replace("{toxinidir}/", "").splitlines()
    extras = re.findall(r"(?m)(?:^|,)[ \t]*([\w-]+)[ \t\r]*(?=,|$)", testenv.get("extras", ""))
    declared.add_to_group("test", requirements.expand_includes(files, deps))
    declared.add_to_group("test", [f"{requirements.SELF}[{extra}]" for extra in extras])


def _add_locks(declared: Declarations, files: Mapping[str, bytes]) -> None:
    for lock in ("uv.lock", "poetry.lock", "pdm.lock"):
        if lock in files:
            declared.locked += _locked_versions(files[lock])


@lru_cache(maxsize=2)
def _locked_versions(content: bytes) -> tuple[str, ...]:
    """Returns NAME==VERSION for each package in a lock file. One validation asks for the same large file many times."""
    packages = _as_list(read_toml({"lock": content}, "lock").get("package"))
    versioned = (package for package in packages if isinstance(package, dict) and "version" in package)
    return tuple(f"{package.get('name')}=={package['version']}" for package in versioned)


def _module_key(name: str) -> str:
    """Returns the part that a package's name and its module's name usually share, such as `yaml` for PyYAML."""
    name = canonicalize_name(name)
    return _MODULE_NAMES.get(name) or re.sub(r"^(python-|py-?)(?=...)|-(python|py|binary)$|-", "", name)


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _as_lines(value: Any) -> list[str]:
    return value.splitlines() if isinstance(value, str) else [item for item in _as_list(value) if isinstance(item, str)]
