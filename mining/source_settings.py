"""What a private benchmark may set, and a recipe with those settings laid over it."""

import re
import ssl
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Annotated, Any, Self, cast
from urllib.parse import urlsplit

from pydantic import BeforeValidator, Field, model_validator

from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.host import remote_hosts
from fullbench.util.yaml_files import OneOrMany, Section, invalid_value, one_of, optional_field, parsed_with
from mining import addresses
from sandboxes.harness import Environment, Harness, path_matcher
from sandboxes.recipes import get_recipe
from sandboxes.recipes.commands.recipe import OwnCommands
from sandboxes.recipes.commands.settings import Commands
from sandboxes.recipes.protocol import FileKind, Project, Recipe


def _folder(typed: str) -> str:
    parts = PurePosixPath(typed.strip().replace("\\", "/").lstrip("/")).parts
    if ".." in parts:
        raise Refusal(Code.BAD_FOLDER, "It must be inside the repository.")
    return "/".join(parts)


def _pattern(typed: str) -> str:
    pattern = re.sub(r"^\./", "/", re.sub(r"\\(?=[\w*]|$)", "/", typed.strip()))
    try:
        path_matcher((pattern,))
    except (ValueError, re.error) as error:
        raise Refusal(Code.BAD_PATTERN, "Write a pattern as in .gitignore.") from error
    return pattern


def _matches(path: str, patterns: Sequence[str]) -> bool:
    """The last pattern that fits the file, or a folder above it, decides."""
    return next(
        (each[:1] != "!" for each in reversed(patterns) if path_matcher((each.removeprefix("!"),))(path)), False
    )


def require_certificate(text: str) -> None:
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=text)
    except (ssl.SSLError, TypeError, ValueError) as error:
        raise Refusal(Code.BAD_CERTIFICATE, "That is not a certificate in PEM form.") from error
    if "PRIVATE KEY" in text:
        raise Refusal(Code.BAD_CERTIFICATE, "That holds a private key. Give the certificate alone.")


def _split(given: Any) -> Any:
    return [each for each in re.split(r",\s*", given) if each] if isinstance(given, str) else given


Patterns = Annotated[OneOrMany[Annotated[str, parsed_with(_pattern)]], BeforeValidator(_split)]
Url = Annotated[str, parsed_with(remote_hosts.parse_base_url)]


class Forge(Section):
    url: Annotated[str, parsed_with(addresses.canonical_private_url)] = optional_field(
        "", "For a checkout: the project's address."
    )
    kind: Annotated[str, *one_of(["github", "gitlab"])] = optional_field("", "If its host's name does not say.")


class Index(Section):
    pypi: Url = optional_field("", "In the place of PyPI.")
    npm: Url = optional_field("", "In the place of the npm registry.")

    @property
    def hosts(self) -> list[str]:
        return sorted({urlsplit(url).hostname or "" for url in (self.pypi, self.npm) if url})


class SourceSettings(Section):
    unit: Annotated[str, *one_of(["commits", "pull_requests"], {"merge-requests": "pull_requests"})] = Field(
        default="commits", description="What one task is made from."
    )
    forge: Forge = Field(default=Forge(), description="Where its pull requests and issues are.")
    certificate: str = optional_field(
        "", "A company's certificate authority, for the forge and the index: a path, or PEM."
    )
    folder: Annotated[str, parsed_with(_folder)] = optional_field(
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
    def _paths_keep_something(self) -> Self:
        for key in ("tests", "code"):
            if getattr(self, key) and all(each.startswith("!") for each in getattr(self, key)):
                raise invalid_value("These patterns only take files out. Start with one that matches some.", key)
        return self

    @property
    def selection_key(self) -> object:
        return (self.unit, self.forge, self.folder, self.paths, self.tests, self.code, self.max_files, self.max_lines)

    @property
    def validation_key(self) -> object:
        return (self.folder, self.paths, self.certificate, self.tests, self.code, self.index, self.commands)

    def apply_to_recipe(self, recipe: str, workspace: int) -> Recipe:
        # What one workspace's index gave must never be taken from the cache for another's task.
        scope = {"indexes.txt": f"{workspace} {self.index.pypi} {self.index.npm}"} if self.index.hosts else {}
        base = OwnCommands(self.commands, scope) if self.commands else get_recipe(recipe)
        return cast(Recipe, _Tuned(base, self, scope))


class _Tuned:
    def __init__(self, recipe: Recipe, tuning: SourceSettings, scope: dict[str, str]) -> None:
        self._recipe, self._tuning, self._scope = recipe, tuning, scope
        self.max_files = tuning.max_files or recipe.max_files
        self.max_lines = tuning.max_lines or recipe.max_lines

    def __getattr__(self, name: str) -> Any:
        return getattr(self._recipe, name)

    def classify(self, path: str) -> FileKind:
        tuning, usual = self._tuning, self._recipe.classify(path)
        everything = ("*",) if all(each.startswith("!") for each in tuning.paths) else ()
        if _matches(path, tuning.tests) if tuning.tests else usual == "test":
            # Tests are often kept apart from their code.
            return "test" if _matches(path, ("*", *tuning.paths)) else "other"
        if not _matches(path, (*everything, *tuning.paths)):
            return "other"
        return "code" if (_matches(path, tuning.code) if tuning.code else usual == "code") else "other"

    def resolve(self, project: Project) -> Environment:
        found = self._recipe.resolve(project)
        return found.model_copy(update={"lock": found.lock | self._scope})

    def mended(self, environment: Environment, log: str) -> Environment | None:
        found = self._recipe.mended(environment, log)
        return found and found.model_copy(update={"lock": found.lock | self._scope})

    def harness(self, project: Project, environment: Environment) -> Harness:
        return self._protecting(self._recipe.harness(project, environment))

    def second_tries(self, *arguments: Any) -> Any:
        return map(self._protecting, self._recipe.second_tries(*arguments))

    def tests_for(self, project: Project, paths: Sequence[str]) -> list[str]:
        """With those that the recipe would have taken for code, and so can run."""
        found = self._recipe.tests_for(project, paths)
        kinds = {path: (self.classify(path), self._recipe.classify(path)) for path in paths if path in project.after}
        own = [path for path, kind in kinds.items() if kind == ("test", "code") and not self._tuning.commands]
        return sorted({*found, *own})

    def _protecting(self, harness: Harness) -> Harness:
        return harness.model_copy(update={"protected": (*harness.protected, *self._tuning.tests)})
