"""The keys of a client's manifest, and its parser. The fields' descriptions are published as JSON Schema."""

import re
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from fullbench.util.yaml_files import (
    Document,
    OneOrMany,
    Scalar,
    Section,
    did_you_mean,
    invalid_value,
    matching,
    one_of,
    optional_field,
)
from sandboxes.clients.protocol import EFFORTS

APIS = ("chat", "messages", "responses", "gemini")
PLACEHOLDER = re.compile(r"\{\{\s*(\w+)\s*\}\}")
_PLACEHOLDERS = ("model", "effort", "base_url", "token", "prompt", "prompt_file", "agent_dir", "mcp_servers", "version")
_API_ALIASES = {"chat-completions": "chat", "openai": "chat", "anthropic": "messages", "google": "gemini"}
# The agent's own commands need the task's.
_RESERVED_VARIABLES = ("PATH", "HOME")


def _require_list(value: Any) -> Any:
    if isinstance(value, str):
        raise invalid_value('Write it as a list, as in [my-agent, --model, "{{model}}"], since no shell splits it.')
    return value


def _require_quoted(value: Any) -> Any:
    # YAML reads {{model}} as a mapping inside a mapping.
    if isinstance(value, dict):
        raise invalid_value('This must be text. Put a placeholder in quotes, as in "{{model}}".')
    return value


Word = Annotated[Scalar, BeforeValidator(_require_quoted), Field(max_length=20_000, pattern=r"^[^\x00]*$")]
Words = Annotated[tuple[Word, ...], BeforeValidator(_require_list), Field(max_length=200)]
Name = Annotated[str, matching(r"[a-z][a-z0-9._-]{0,39}", "a name of letters, digits and dashes", str.lower)]
Version = Annotated[
    Scalar, matching(r"\d[\w.-]{0,40}", "a version, such as 1.4.0", lambda text: text.lower().lstrip("v"))
]
PypiPackage = Annotated[
    str,
    matching(
        r"[A-Za-z0-9][\w.-]*(\[[\w,-]+\])?( ?[=<>!~]=? ?[\w.*,<>=!~+{}-]+)?", "a package, such as my-agent==1.4.0"
    ),
]
NpmPackage = Annotated[str, matching(r"(@[\w.-]+/)?\w[\w.-]*(@[\w.^~{}+-]+)?", "a package, such as my-agent@1.4.0")]
Api = Annotated[str, *one_of(APIS, _API_ALIASES)]
Patterns = OneOrMany[Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\n\r\x00]*$")]]
Variables = dict[Annotated[str, matching(r"[A-Za-z_]\w{0,99}", "a variable's name")], Word]


class Install(Section):
    """The places that the agent's files come from."""

    pypi: OneOrMany[PypiPackage] = optional_field((), "Python packages.", max_length=50)
    npm: OneOrMany[NpmPackage] = optional_field((), "npm packages.", max_length=50)
    url: Annotated[str, matching(r"https?://[^\s@/]+/\S{0,2000}", "an http or https address with no login")] = (
        optional_field("", "One program, or a tar or zip archive.")
    )
    sha256: Annotated[
        Scalar, matching(r"[0-9a-f]{64}", "64 hex digits", lambda text: text.lower().removeprefix("sha256:"))
    ] = optional_field("", "The hash of the file at `url`.")
    path: str = optional_field("", "A folder of yours, from the manifest's own folder.", max_length=1000)

    @model_validator(mode="after")
    def _validate_sources(self) -> Self:
        if not (self.pypi or self.npm or self.url or self.path):
            raise invalid_value("Give `pypi`, `npm`, `path`, or `url` with `sha256`.")
        if bool(self.url) != bool(self.sha256):
            raise invalid_value("`url` and `sha256` go together.", "url" if self.url else "sha256")
        if self.url and self.path:
            raise invalid_value("Give `url` or `path`, and not both.", "path")
        return self


class ApiSettings(Section):
    """What an agent needs only when it speaks one of its APIs."""

    args: Words = optional_field((), "Added to the end of `command`.")
    env: Variables = optional_field({}, "Added to `env`.")


class Manifest(Section):
    """The description of a coding agent: how to install it, and how to start it on a task."""

    name: Name = Field(description="What an evaluation's `tool` calls it.")
    title: Annotated[str, matching(r"[^\x00-\x1f]{0,60}", "one line of up to 60 characters")] = optional_field(
        "", "Its name on pages. Default: `name`."
    )
    version: Version
    install: Install
    runtime: Annotated[str, *one_of(["python", "node"], {"nodejs": "node", "python3": "python"})] = optional_field(
        "", "Gives `path` or `url` an interpreter that is not the task's."
    )
    api: Annotated[OneOrMany[Api], Field(min_length=1, description="The APIs that it can speak, its usual one first.")]
    protocol: Annotated[str, *one_of(["acp"])] = optional_field("", "`acp`, if it speaks the Agent Client Protocol.")
    command: Annotated[Words, Field(min_length=1, description="The program and its arguments. No shell reads them.")]
    env: Variables = optional_field({}, "Environment variables.")
    files: dict[Annotated[str, Field(max_length=200)], Word] = optional_field(
        {}, "The text of settings files, by their paths in the home folder.", max_length=20
    )
    by_api: dict[Api, ApiSettings] = optional_field({}, "More arguments and variables for each API.")
    efforts: OneOrMany[Annotated[str, *one_of(EFFORTS)]] = optional_field((), "The values that {{effort}} may have.")
    instruction_files: Patterns = optional_field((), "The repository's instructions that it reads, as in .gitignore.")
    skills: Patterns = optional_field((), "The repository's folders of skills that it reads.")
    subagents: Patterns = optional_field((), "The repository's folders of subagents that it reads.")
    mcp_settings: Patterns = optional_field((), "The paths of the repository's files that list its MCP servers.")
    hide: Patterns = optional_field((), "The repository's other settings for it, which are moved away while it runs.")
    ignore: Patterns = optional_field((), "Files of its own that it leaves in the work tree, which are in no patch.")

    @model_validator(mode="after")
    def _validate_templates(self) -> Self:
        for key_path, text in self._templates():
            for placeholder in PLACEHOLDER.findall(text):
                if placeholder not in _PLACEHOLDERS:
                    written = "{{" + placeholder[:40] + "}}"
                    raise invalid_value(f"There is no {written}. {did_you_mean(placeholder, _PLACEHOLDERS)}", *key_path)
                if placeholder == "prompt" and key_path[0] == "files":
                    raise invalid_value("A settings file cannot hold the prompt. Use {{prompt_file}}.", *key_path)
            if key_path[0] != "command" and key_path[-1] in _RESERVED_VARIABLES:
                raise invalid_value("The task's tools need this, so a manifest cannot set it.", *key_path)
        for path in self.files:
            parts = home_path(path).split("/")
            if not all(re.fullmatch(r"[\w.@+ -]+", part) and part.strip(".") for part in parts):
                raise invalid_value(
                    "Give a path inside the home folder, such as .my-agent/settings.json.", "files", path
                )
        if unspoken := self.by_api.keys() - set(self.api):
            raise invalid_value("Add this to `api` too.", "by_api", min(unspoken))
        if self.efforts and not self.uses("effort"):
            raise invalid_value("Put {{effort}} in `command`, `env` or `files`, or it would have no effect.", "efforts")
        if self.uses("effort") and not self.efforts:
            raise invalid_value("List the values that {{effort}} may have, such as [low, medium, high].", "efforts")
        if self.uses("agent_dir") and not (self.install.path or self.install.url):
            raise invalid_value("{{agent_dir}} needs a `path` or a `url` here.", "install")
        return self

    def uses(self, placeholder: str) -> bool:
        return any(placeholder in PLACEHOLDER.findall(text) for _, text in self._templates())

    def _templates(self) -> list[tuple[tuple[str | int, ...], str]]:
        """Returns each text that may hold placeholders, with the path of its key."""
        templates: list[tuple[tuple[str | int, ...], str]] = []
        templates += [(("command", index), word) for index, word in enumerate(self.command)]
        templates += [(("env", name), value) for name, value in self.env.items()]
        templates += [(("files", path), text) for path, text in self.files.items()]
        for api, settings in self.by_api.items():
            templates += [(("by_api", api, "args", index), word) for index, word in enumerate(settings.args)]
            templates += [(("by_api", api, "env", name), value) for name, value in settings.env.items()]
        return templates


def parse_manifest(text: str, file_name: str) -> Manifest:
    """Returns the manifest in a YAML text. Refuses a mistake, and names its line."""
    return Document(text, file_name).read(Manifest)


def home_path(typed: str) -> str:
    """Returns a settings file's path from the home folder, which may be written with `~/` before it."""
    return typed.removeprefix("~/").removeprefix("./")
