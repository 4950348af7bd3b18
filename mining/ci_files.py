"""Reads the jobs in a repository's GitHub Actions, GitLab CI and tox files. A malformed file has no jobs."""

import configparser
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

import yaml

from sandboxes.recipes.project_files import dict_at, read_text

_WORKFLOW = re.compile(r"\.github/workflows/[^/]+\.ya?ml")
_TEST_WORKFLOW_NAME = re.compile(r"(?i)test|\bci\b|build|main")
_OTHER_SYSTEM = re.compile(r"(?i)windows|macos|darwin")
_LINUX = re.compile(r"(?i)ubuntu|linux|!")
# YAML's aliases let a small file stand for a huge one, so everything that is read has a limit.
_MAX_WORKFLOWS = 12
_MAX_FILE_CHARACTERS = 60_000
_MAX_ITEMS = 40
_MAX_TEXT_CHARACTERS = 4000


@dataclass(frozen=True)
class Container:
    """A service container of a job, or an action that it uses."""

    # An image such as postgres:16, or an action such as owner/name@v1.
    image: str
    # A container's environment variables, or an action's inputs.
    settings: Mapping[str, str]
    # The host name by which the job knows it.
    host: str = ""
    # Its published ports, each as HOST:CONTAINER or as the container's port alone.
    ports: tuple[str, ...] = ()


@dataclass(frozen=True)
class Step:
    """A shell script that a job runs."""

    script: str
    variables: Mapping[str, str]
    folder: str = ""
    title: str = ""


@dataclass(frozen=True)
class Job:
    """A job of a CI file, without the steps that run only on Windows or macOS."""

    steps: tuple[Step, ...]
    containers: tuple[Container, ...] = ()
    actions: tuple[Container, ...] = ()


def read_jobs(files: Mapping[str, bytes]) -> Iterator[Job]:
    """Yields the jobs in a repository's CI files, and then the default environment of its tox file as a job."""
    workflows = sorted(filter(_WORKFLOW.fullmatch, files))
    workflows.sort(key=lambda path: not _TEST_WORKFLOW_NAME.search(path.rpartition("/")[2]))
    for path in workflows[:_MAX_WORKFLOWS]:
        yield from _github_jobs(_load_yaml(files, path))
    yield from _gitlab_jobs(_load_yaml(files, ".gitlab-ci.yml"))
    yield from _tox_jobs(read_text(files, "tox.ini")[:_MAX_FILE_CHARACTERS])


def _github_jobs(workflow: dict[str, Any]) -> Iterator[Job]:
    for job in map(_mapping, islice(dict_at(workflow, "jobs").values(), _MAX_ITEMS)):
        if _is_for_other_system(job.get("runs-on")):
            continue
        variables = _texts(workflow.get("env")) | _texts(job.get("env"))
        default_folder = _text(dict_at(job, "defaults", "run").get("working-directory"))
        steps, actions = [], []
        for step in map(_mapping, _items(job.get("steps"))):
            if _is_for_other_system(step.get("if")):
                continue
            if action := _text(step.get("uses")):
                actions.append(Container(action, _texts(step.get("with"))))
            folder = _text(step.get("working-directory")) or default_folder
            steps.append(
                Step(_text(step.get("run")), variables | _texts(step.get("env")), folder, _text(step.get("name")))
            )
        containers = []
        for host, service in islice(dict_at(job, "services").items(), _MAX_ITEMS):
            fields = _mapping(service)
            ports = tuple(map(_text, _items(fields.get("ports"))))
            containers.append(Container(_text(fields.get("image", service)), _texts(fields.get("env")), host, ports))
        yield Job(tuple(steps), tuple(containers), tuple(actions))


def _gitlab_jobs(pipeline: dict[str, Any]) -> Iterator[Job]:
    defaults = pipeline | _mapping(pipeline.get("default"))
    names = (name for name in pipeline if not name.startswith("."))
    for name in islice(names, _MAX_ITEMS):
        own = _mapping(pipeline[name])
        layers = [defaults, *(_mapping(pipeline.get(_text(parent))) for parent in _items(own.get("extends"))), own]
        job = {key: layer[key] for layer in layers for key in ("before_script", "script", "services") if key in layer}
        variables = {key: value for layer in layers for key, value in _texts(layer.get("variables")).items()}
        lines = [*_items(job.get("before_script")), *_items(job.get("script"))]
        scripts = islice((_text(line) for nested in lines for line in _items(nested)), _MAX_ITEMS)
        containers = []
        for service in _items(job.get("services")):
            fields = _mapping(service)
            image = _text(fields.get("name", service))
            host = _text(fields.get("alias")) or image.partition(":")[0].replace("/", "-")
            # GitLab passes a job's variables to its services too.
            containers.append(Container(image, variables | _texts(fields.get("variables")), host))
        yield Job(tuple(Step(script, variables) for script in scripts), tuple(containers))


def _tox_jobs(text: str) -> Iterator[Job]:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(text)
        section = parser["testenv"]
    except (configparser.Error, KeyError):
        return
    script = "\n".join(section.get(key, "") for key in ("commands_pre", "commands"))
    script = re.sub(r"\{env_?python\}", "python", script)
    script = re.sub(r"\{tox_?(inidir|root)\}", ".", script)
    yield Job((Step(script[:_MAX_TEXT_CHARACTERS], {}),))


def _load_yaml(files: Mapping[str, bytes], path: str) -> dict[str, Any]:
    text = read_text(files, path)
    try:
        # This loader builds only texts, lists and mappings, and ignores tags such as GitLab's !reference.
        return _mapping(yaml.load(text, yaml.BaseLoader)) if len(text) <= _MAX_FILE_CHARACTERS else {}
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError):
        return {}


def _is_for_other_system(condition: Any) -> bool:
    return bool(_OTHER_SYSTEM.search(_text(condition))) and not _LINUX.search(_text(condition))


def _mapping(value: Any) -> dict[str, Any]:
    """Returns a YAML mapping together with what it merges with `<<`, or an empty dict for any other value."""
    merged: dict[str, Any] = {}
    for parent in _items(dict_at(value).get("<<")):
        merged = dict_at(parent) | merged
    return merged | dict_at(value)


def _items(value: Any) -> list[Any]:
    if value is None:
        return []
    return value[:_MAX_ITEMS] if isinstance(value, list) else [value]


def _text(value: Any) -> str:
    return value[:_MAX_TEXT_CHARACTERS] if isinstance(value, str) else ""


def _texts(value: Any) -> dict[str, str]:
    return {key: _text(text) for key, text in islice(_mapping(value).items(), _MAX_ITEMS) if isinstance(text, str)}
