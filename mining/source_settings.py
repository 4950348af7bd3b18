"""The settings of a source, as its YAML file gives them, and the recipe that results from them."""

import re
import ssl
from collections.abc import Iterator, Sequence
from enum import StrEnum
from pathlib import PurePosixPath
from typing import Annotated, Any, Self, cast
from urllib.parse import urlsplit

from pydantic import BeforeValidator, Field, model_validator

from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.host import remote_hosts
from fullbench.util.yaml_files import KeyPath, OneOrMany, Section, invalid_value, one_of, optional_field, parsed_with
from mining import repository_urls
from sandboxes.builds import environments
from sandboxes.harness import Environment, Harness, path_matcher
from sandboxes.recipes import get_recipe
from sandboxes.recipes.commands.recipe import CommandsRecipe
from sandboxes.recipes.commands.settings import Commands
from sandboxes.recipes.prerequisites import harnesses
from sandboxes.recipes.prerequisites.settings import Prerequisites
from sandboxes.recipes.protocol import FallbackCause, FileKind, Project, Recipe

# The settings that a public benchmark may have. It may have the last two only together with `commands`.
PUBLIC_KEYS = (*Prerequisites.model_fields, "commands", "tests", "code")


class TaskUnit(StrEnum):
    """The piece of history that one task is made from."""

    COMMITS = "commits"
    PULL_REQUESTS = "pull_requests"


class ForgeKind(StrEnum):
    """The software of a site that hosts pull requests and issues."""

    GITHUB = "github"
    GITLAB = "gitlab"


def require_certificate(text: str) -> None:
    """Refuses a text that is not a PEM certificate, or that holds a private key."""
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=text)
    except (ssl.SSLError, TypeError, ValueError) as error:
        raise Refusal(Code.BAD_CERTIFICATE, "That is not a certificate in PEM form.") from error
    if "PRIVATE KEY" in text:
        raise Refusal(Code.BAD_CERTIFICATE, "That holds a private key. Give the certificate alone.")


def _parse_folder(typed: str) -> str:
    parts = PurePosixPath(typed.strip().replace("\\", "/").lstrip("/")).parts
    if ".." in parts:
        raise Refusal(Code.BAD_FOLDER, "It must be inside the repository.")
    return "/".join(parts)


def _parse_pattern(typed: str) -> str:
    """Returns a typed path pattern in .gitignore form, or refuses it if it is not valid.

    Windows separators become `/`, and so does a leading `./`.
    """
    pattern = re.sub(r"\\(?=[\w*]|$)", "/", typed.strip())
    pattern = re.sub(r"^\./", "/", pattern)
    try:
        path_matcher((pattern,))
    except (ValueError, re.error) as error:
        raise Refusal(Code.BAD_PATTERN, "Write a pattern as in .gitignore.") from error
    return pattern


def _split_at_commas(value: Any) -> Any:
    return [part for part in re.split(r",\s*", value) if part] if isinstance(value, str) else value


Patterns = Annotated[OneOrMany[Annotated[str, parsed_with(_parse_pattern)]], BeforeValidator(_split_at_commas)]
Url = Annotated[str, parsed_with(remote_hosts.parse_base_url)]


class Forge(Section):
    """The site that has a project's pull requests and issues."""

    url: Annotated[str, parsed_with(repository_urls.canonical_private_url)] = optional_field(
        "", "For a checkout: the project's address."
    )
    kind: Annotated[str, *one_of([kind.value for kind in ForgeKind])] = optional_field(
        "", "If its host's name does not say."
    )


class Index(Section):
    """The package indexes to install from, in place of the public ones."""

    pypi: Url = optional_field("", "In the place of PyPI.")
    npm: Url = optional_field("", "In the place of the npm registry.")
    go: Url = optional_field("", "In the place of the Go module proxy.")
    cargo: Url = optional_field("", "In the place of crates.io: a sparse index.")
    maven: Url = optional_field("", "In the place of Maven Central.")

    @property
    def urls(self) -> dict[str, str]:
        """The URLs that are set, by the registry's name."""
        return {name: url for name, url in self if url}

    @property
    def hosts(self) -> list[str]:
        return sorted({urlsplit(url).hostname or "" for url in self.urls.values()})


class SourceSettings(Prerequisites):
    """The settings that decide how a repository is mined, built and tested."""

    unit: Annotated[str, *one_of([unit.value for unit in TaskUnit], {"merge-requests": "pull_requests"})] = Field(
        default="commits", description="What one task is made from."
    )
    forge: Forge = Field(default=Forge(), description="Where its pull requests and issues are.")
    certificate: str = optional_field(
        "", "A company's certificate authority, for the forge and the index: a path, or PEM."
    )
    folder: Annotated[str, parsed_with(_parse_folder)] = optional_field(
        "", "In a monorepo: the folder that is taken for the project."
    )
    paths: Patterns = optional_field((), "Only code that matches counts. `!` takes code and tests out.")
    tests: Patterns = optional_field((), "The test files, in the place of the recipe's rule.")
    code: Patterns = optional_field((), "The code files, in the place of the recipe's rule.")
    max_files: int | None = optional_field(None, "The most files that a change may touch.", ge=2, le=10_000)
    max_lines: int | None = optional_field(None, "The most lines that it may add and remove.", ge=2, le=10**6)
    index: Index = Field(default=Index(), description="Private package indexes.")
    commands: Commands | None = optional_field(None, "Your own way to build and test, in the place of a recipe.")

    @model_validator(mode="after")
    def _validate_patterns(self) -> Self:
        for key, patterns in (("tests", self.tests), ("code", self.code)):
            if patterns and _only_excludes(patterns):
                raise invalid_value("These patterns only take files out. Start with one that matches some.", key)
        if self.packages and self.commands and self.commands.dockerfile:
            raise invalid_value("Install them in the Dockerfile.", "packages")
        return self

    def without_defaults(self) -> dict[str, Any]:
        """Returns the settings that differ from the defaults, as plain data."""
        return self.model_dump(mode="json", exclude_defaults=True)

    def find_private_only(self) -> tuple[KeyPath, str] | None:
        """Returns the first setting that a public benchmark may not have, with the reason, or None."""
        for key in self.without_defaults():
            if key not in PUBLIC_KEYS:
                return (key,), "Only a private benchmark can have this setting."
            if key in ("tests", "code") and not self.commands:
                return (key,), "A public benchmark can have this setting only with `commands`."
        if self.commands and self.commands.dockerfile:
            reason = "Others must be able to rebuild a public task. Use `toolchains`, `packages` and `install`."
            return ("commands", "dockerfile"), reason
        return None

    @property
    def selection_key(self) -> object:
        """The settings that decide which commits are eligible. If they change, the source must be mined again."""
        return (self.unit, self.forge, self.folder, self.paths, self.tests, self.code, self.max_files, self.max_lines)

    @property
    def validation_key(self) -> object:
        """The settings that decide how a task is built and tested. If they change, tasks must be validated again."""
        files = (self.folder, self.paths, self.tests, self.code)
        prerequisites = (self.services, self.packages, self.setup, self.variables)
        return (*files, *prerequisites, self.certificate, self.index, self.commands)

    def apply_to_recipe(self, recipe_name: str, workspace_id: int | None = None) -> Recipe:
        """Returns a source's recipe, with these settings' patterns, size limits, indexes and prerequisites applied.

        It is based on the settings' `commands` if there are any, and otherwise on the recipe called `recipe_name`.
        `workspace_id` is needed only for settings with an `index`.
        """
        extra_lock_files = {}
        if self.index.hosts:
            # This changes each environment's digest, so that what one workspace's index gave is never another's.
            others = [f"{name}={url}" for name, url in self.index.urls.items() if name not in ("pypi", "npm")]
            extra_lock_files["indexes.txt"] = " ".join([str(workspace_id), self.index.pypi, self.index.npm, *others])
        recipe = CommandsRecipe(self.commands, extra_lock_files) if self.commands else get_recipe(recipe_name)
        return cast(Recipe, _ConfiguredRecipe(recipe, self, extra_lock_files))


class _ConfiguredRecipe:
    """A recipe with a source's settings applied. Whatever is not overridden here is the wrapped recipe's."""

    def __init__(self, recipe: Recipe, settings: SourceSettings, extra_lock_files: dict[str, str]) -> None:
        self._recipe = recipe
        self._settings = settings
        self._extra_lock_files = extra_lock_files
        self.max_files = settings.max_files or recipe.max_files
        self.max_lines = settings.max_lines or recipe.max_lines

    def __getattr__(self, name: str) -> Any:
        return getattr(self._recipe, name)

    def classify(self, path: str) -> FileKind:
        settings = self._settings
        default_kind = self._recipe.classify(path)
        is_test = _matches(path, settings.tests) if settings.tests else default_kind == FileKind.TEST
        if is_test:
            # Tests are often kept apart from their code, so `paths` can only exclude them.
            return FileKind.TEST if _matches(path, ("*", *settings.paths)) else FileKind.OTHER
        code_paths = ("*", *settings.paths) if _only_excludes(settings.paths) else settings.paths
        if not _matches(path, code_paths):
            return FileKind.OTHER
        is_code = _matches(path, settings.code) if settings.code else default_kind == FileKind.CODE
        return FileKind.CODE if is_code else FileKind.OTHER

    def resolve_environment(self, project: Project) -> Environment:
        with environments.use_packages(self._settings.packages):
            return self._configure_environment(self._recipe.resolve_environment(project))

    def drop_unfetchable(self, environment: Environment, log: str) -> Environment | None:
        with environments.use_packages(self._settings.packages):
            relaxed = self._recipe.drop_unfetchable(environment, log)
        return self._configure_environment(relaxed) if relaxed else None

    def harness(self, project: Project, environment: Environment) -> Harness:
        return self._configure_harness(self._recipe.harness(project, environment), project)

    def fallback_harnesses(self, project: Project, environment: Environment, cause: FallbackCause) -> Iterator[Harness]:
        # The recipe compares the environment with others of its own making, which have no packages.
        fallbacks = self._recipe.fallback_harnesses(project, harnesses.with_packages(environment, ()), cause)
        while True:
            with environments.use_packages(self._settings.packages):
                harness = next(fallbacks, None)
            if not harness:
                return
            yield self._configure_harness(harness, project)

    def tests_for(self, project: Project, paths: Sequence[str]) -> list[str]:
        """Returns the test files that the wrapped recipe chooses, plus others that the settings name as tests.

        An extra file is included only if the wrapped recipe classifies it as code, since the recipe can then run it.
        """
        tests = set(self._recipe.tests_for(project, paths))
        if not self._settings.commands:
            for path in paths:
                is_reclassified = self.classify(path) == FileKind.TEST and self._recipe.classify(path) == FileKind.CODE
                if is_reclassified and path in project.after:
                    tests.add(path)
        return sorted(tests)

    def _configure_environment(self, environment: Environment) -> Environment:
        environment = harnesses.with_packages(environment, self._settings.packages)
        return environment.model_copy(update={"lock": environment.lock | self._extra_lock_files})

    def _configure_harness(self, harness: Harness, project: Project) -> Harness:
        harness = harnesses.with_prerequisites(harness, self._settings, project, self._recipe.compiles_tests)
        return harness.model_copy(update={"protected": (*harness.protected, *self._settings.tests)})


def _matches(path: str, patterns: Sequence[str]) -> bool:
    """Tells whether a list of .gitignore patterns selects a path.

    The last pattern that matches the file, or a folder above it, decides.
    """
    for pattern in reversed(patterns):
        if path_matcher((pattern.removeprefix("!"),))(path):
            return not pattern.startswith("!")
    return False


def _only_excludes(patterns: Sequence[str]) -> bool:
    return all(pattern.startswith("!") for pattern in patterns)
