"""Proposes `services`, `packages`, `setup` and `variables` from the jobs that run a repository's tests in its CI.

A proposal is text for a person to read and paste. Nothing applies it, and nothing in it is run here.
"""

import posixpath
import re
import shlex
from collections.abc import Collection, Iterator, Mapping
from itertools import islice, takewhile
from typing import Any

from pydantic import ValidationError

from fullbench.util.yaml_files import dump_yaml
from mining import ci_files
from mining.ci_files import Container, Job, Step
from mining.source_settings import SourceSettings
from sandboxes.images import BASE_IMAGE
from sandboxes.recipes.prerequisites.servers import SERVERS
from sandboxes.recipes.prerequisites.settings import MAX_PACKAGES, Prerequisites
from sandboxes.recipes.protocol import Recipe

HEADING = "Its CI files suggest these settings. Check them, and add those that the tests need:"

_MAX_JOBS = 100
_MAX_TEST_JOBS = 12
_MAX_COMMANDS = 10
_RUNS_TESTS = re.compile(
    r"(?<![\w./-])(py\.?test|unittest|tox|nox|jest|vitest|mocha|rspec|phpunit|ctest|gotestsum|nextest|prove"
    r"|coverage run"
    r"|(go|cargo|mix|dotnet|swift|dart|rake|rails|make|just|hatch|composer|npm|pnpm|yarn|bun)( [\w+=-]+){0,4} test)\b"
    r"|(mvnw?|gradlew?)( \S+){0,9} (test|verify|check|build)\b|manage\.py test|run[-_]?tests"
    r"|/tests?\.sh|\b(scripts?|bin|ci)/tests?( |$)"
)
_INSTALLS = re.compile(r"\b(install|add|sync|get)\b")
_APT_INSTALL = re.compile(r"\bapt(?:-get)?(?: \S+){0,6}? install (.*)")
_STARTS_SERVICE = re.compile(r"\b(?:systemctl start|service|docker run(?: \S+){0,30}?) (postgres\S*|mysql\S*|redis\S*)")
_SERVER_NAME = re.compile(r"postgres|mysql|redis")
_SERVER_PACKAGE = re.compile(r"postgresql(-\d+)?|(default-)?mysql-server|redis(-server)?")
_PREPARES = re.compile(
    r"(psql|createdb|createuser|mysql|redis-cli|msgfmt|protoc|go generate|pybabel compile|alembic upgrade)\b"
    r"|.{0,80}\b(migrate|compilemessages|compile_catalog|prisma generate)\b"
    r"|(make|npm run|pnpm|pnpm run|yarn|yarn run) [\w:-]{0,40}(gen|migrat|locale|translat|i18n|fixture|proto|seed)"
)
# A command with one of these needs a network or CI itself, or only checks the code.
_NOT_SETUP = re.compile(
    r"(?i)[$`{]|sudo|docker(-compose)? |curl|wget|install|download|fetch"
    r"|lint|format|check|audit|coverage|deploy|release|publish"
)
_OTHER_PURPOSE = re.compile(r"(?i)\b(lint|docs|documentation|package)")
_BLOCK_START = re.compile(r"(if|for|while|until|case)\b")
_BLOCK_END = re.compile(r"(^|; ?)(fi|done|esac)\b")
# After one of these, the rest of a script cannot be taken out of it.
_CHANGES_CONTEXT = re.compile(r"\(?(cd|pushd)\b|.*<<")
_RUNNER_PREFIX = re.compile(r"^((uv|poetry|pdm|pipenv) run( --[\w-]+)* )")
_INTERPRETERS = ("sh", "bash", "python", "python3", "node", "ruby", "perl")
_SERVICE_VARIABLE = re.compile(r"(?i)database|(^|_)(db|dsn|pg)(_|$)|^pg[a-z]+$|postgres|mysql|redis|_url$|_uri$")
# The ends of the names under which images and actions take each setting of a service, the most specific first.
_SETTING_NAMES = {
    "version": ("version",),
    "user": ("user", "username"),
    "password": ("(?<!root.)(?<!empty.)password", "root.password"),
    "database": ("db", "database"),
    "port": ("port",),
}


def propose_settings(files: Mapping[str, bytes], without: Collection[str] = ()) -> str:
    """Returns the settings that a repository's CI files suggest, as YAML that is ready to paste, or an empty string.

    `files` are the repository's files by path. The keys in `without`, such as those that are set already, are left out.
    """
    all_jobs = islice(ci_files.read_jobs(files), _MAX_JOBS)
    jobs = list(islice((job for job in all_jobs if _test_step(job)), _MAX_TEST_JOBS))
    services: dict[str, Any] = {}
    variables: dict[str, str] = {}
    for job in jobs:
        for name, settings in _services(job):
            if name not in services and _is_valid(services=services | {name: settings}):
                services[name] = settings
                variables = _service_variables(job) | variables
    packages = dict.fromkeys(name for job in jobs for name in _apt_packages(job) if _is_wanted_package(name))
    proposal = {
        "services": services,
        "variables": variables,
        "packages": list(packages)[:MAX_PACKAGES],
        "setup": next(filter(None, (_setup_commands(job, files) for job in jobs)), []),
    }
    proposal = {key: value for key, value in proposal.items() if value and key not in without}
    return dump_yaml(proposal) if proposal else ""


def propose_for_source(files: Mapping[str, bytes], settings: SourceSettings, recipe: Recipe) -> str:
    """Returns the part of a repository's proposal that can be pasted at the end of a source's present settings."""
    if recipe.is_large:
        return ""
    without = settings.prerequisite_keys
    if settings.folder:
        # CI's commands start at the repository's top, which is outside such a project's tree.
        without.append("setup")
    if settings.commands and settings.commands.dockerfile:
        without.append("packages")
    return propose_settings(files, without)


def _commands(step: Step) -> list[str]:
    """Returns the simple commands of a step's script, each on one line."""
    lines = re.split(r"\n|&&", step.script.replace("\\\n", " "))
    return [" ".join(line.split()) for line in lines if line.strip() and not line.strip().startswith("#")]


def _runs_tests(command: str) -> bool:
    runner = _RUNS_TESTS.search(command)
    return bool(runner and not _INSTALLS.search(command, 0, runner.start()))


def _test_step(job: Job) -> Step | None:
    return next((step for step in job.steps if any(map(_runs_tests, _commands(step)))), None)


def _services(job: Job) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yields the name and settings of each server that a job starts, as a container, by an action or by a command."""
    started = [match[1] for step in job.steps for line in _commands(step) if (match := _STARTS_SERVICE.search(line))]
    started += filter(_SERVER_PACKAGE.fullmatch, _apt_packages(job))
    # This is the password of the MySQL that GitHub's machines come with.
    by_command = [Container(name, {"MYSQL_PASSWORD": "root"} if ":" not in name else {}) for name in started]
    for container in (*job.containers, *job.actions, *by_command):
        image, _, tag = container.image.partition("@")[0].rpartition("/")[2].partition(":")
        # An image that comes from a job's matrix has no name here, but its host name says what it is.
        if match := _SERVER_NAME.search(container.host if "$" in image else image.replace("postgis", "postgres")):
            name = match[0].replace("postgres", "postgresql")
            yield name, _service_settings(name, container, tag, is_action=container in job.actions)


def _service_settings(name: str, container: Container, tag: str, is_action: bool) -> dict[str, Any]:
    server = SERVERS[name]
    prefix = ".*" if is_action else name.replace("postgresql", "postgres") + "_"
    found = {"version": tag}
    for key, endings in _SETTING_NAMES.items():
        patterns = [re.compile(f"(?i){prefix}{ending}") for ending in endings]
        if matches := [match for pattern in patterns for match in filter(pattern.fullmatch, container.settings)]:
            found[key] = container.settings[matches[0]]
    if name == "postgresql" and container.host:
        # The official image names its database after its user.
        found.setdefault("database", found.get("user", server.user))
    for published in container.ports:
        if match := re.fullmatch(rf"(?:[\d.]+:)?(\d+):{server.port}(?:/tcp)?", published):
            found["port"] = match[1]
    numbers = re.split(r"\D", found["version"])
    series = (".".join(numbers[:count]) for count in range(server.releases[0].count("."), 0, -1))
    found["version"] = next((version for version in series if version and server.find_release(version)), "")
    return {
        key: value
        for key, value in found.items()
        if value and "$" not in value and value != str(server.port) and _is_valid(services={name: {key: value}})
    }


def _service_variables(job: Job) -> dict[str, str]:
    """Returns the variables by which a job's tests find its services, with each service's host set to 127.0.0.1."""
    step = _test_step(job)
    hosts = {container.host for container in job.containers}
    variables = {}
    for name, value in step.variables.items() if step else ():
        value = " ".join(value.split())
        value = re.sub(r"\$\{\{ *job\.services\.[\w-]+\.ports\[['\"]?(\d+)['\"]?\] *\}\}", r"\1", value)
        host = re.search(r"(?<=[@/])[\w.-]+(?=:\d+(/|$)|/|$)", value) if "://" in value else None
        if host and host[0] in hosts:
            value = f"{value[: host.start()]}127.0.0.1{value[host.end() :]}"
        elif value in hosts and "host" in name.lower():
            value = "127.0.0.1"
        is_elsewhere = host and host[0] not in (*hosts, "localhost", "127.0.0.1")
        if _SERVICE_VARIABLE.search(name) and "$" not in value and not is_elsewhere and _is_text(value):
            variables[name] = value
    return {name: value for name, value in variables.items() if _is_valid(variables={name: value})}


def _apt_packages(job: Job) -> Iterator[str]:
    for action in job.actions:
        if "apt" in action.image:
            yield from action.settings.get("packages", "").split()
    for step in job.steps:
        for command in _commands(step):
            if match := _APT_INSTALL.search(command):
                words = re.sub(r"\$\{\{[^}]{0,200}\}\}", "$", re.split(r"[;|#>]", match[1])[0]).split()
                yield from (word.partition("=")[0] for word in words)


def _is_wanted_package(name: str) -> bool:
    is_provided = name in (*BASE_IMAGE.packages, "build-essential", "pkg-config") or _SERVER_PACKAGE.fullmatch(name)
    return not is_provided and _is_valid(packages=[name])


def _setup_commands(job: Job, files: Collection[str]) -> list[str]:
    """Returns the commands that a job runs before its tests, of those that can prepare something with no network."""
    setup: list[str] = []
    for step in job.steps:
        for command in takewhile(lambda command: not _runs_tests(command), _standalone_commands(step)):
            command = _RUNNER_PREFIX.sub("", command)
            if _NOT_SETUP.search(command) or _OTHER_PURPOSE.search(step.title) or "$" in step.folder:
                continue
            if _is_text(command + step.folder) and (_PREPARES.match(command) or _runs_script(command, step, files)):
                for container in job.containers:
                    host_option = rf"( -h ?|--host[ =]){re.escape(container.host)}(?= |$)"
                    command = re.sub(host_option, r"\g<1>127.0.0.1", command) if container.host else command
                setup.append(f"(cd {shlex.quote(step.folder)} && {command})" if step.folder else command)
        if any(map(_runs_tests, _commands(step))):
            break
    return setup[:_MAX_COMMANDS]


def _standalone_commands(step: Step) -> Iterator[str]:
    """Yields the commands of a step that mean the same by themselves: those outside its loops and conditions."""
    depth = 0
    for command in takewhile(lambda command: not _CHANGES_CONTEXT.match(command), _commands(step)):
        depth += bool(_BLOCK_START.match(command))
        if not depth:
            yield command
        elif _BLOCK_END.search(command):
            depth -= 1


def _runs_script(command: str, step: Step, files: Collection[str]) -> bool:
    """Tells whether a command runs or copies a file of the repository's own, other than a build tool's wrapper."""
    program, *arguments = command.split()
    script = arguments[0] if program in (*_INTERPRETERS, "cp") and arguments else program
    is_build_tool = posixpath.basename(script) in ("gradlew", "mvnw", "setup.py", "manage.py")
    return posixpath.normpath(posixpath.join(step.folder, script)) in files and not is_build_tool


def _is_text(value: str) -> bool:
    return value.isprintable() and len(value) <= 1000


def _is_valid(**settings: Any) -> bool:
    try:
        Prerequisites.model_validate(settings)
    except ValidationError:
        return False
    return True
