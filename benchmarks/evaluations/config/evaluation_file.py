"""The schema of an evaluation's YAML file, and its parser. The fields' descriptions are published as JSON Schema."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, WithJsonSchema, model_validator

from benchmarks.evaluations.config import named_files
from benchmarks.runs.setups.controls import CONTROLS
from benchmarks.runs.setups.prompts import PLACEHOLDER
from benchmarks.runs.versions import freezer
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.host import remote_hosts
from fullbench.util.text import one_line, parse_dollars
from fullbench.util.yaml_files import (
    NUMBER_ADVICE,
    Document,
    OneOrMany,
    Scalar,
    Section,
    did_you_mean,
    invalid_value,
    list_hint,
    matching,
    one_of,
    optional_field,
    parsed_with,
)
from sandboxes.clients import CLIENTS
from sandboxes.clients.manifests.schema import APIS
from sandboxes.clients.protocol import EFFORTS
from sandboxes.providers.table import COMPATIBLE, PROVIDERS

MAX_CELLS = 10_000
MAX_SETUPS = 100
MAX_STEPS = 8
_NUMBERS_WITH_COMMAS = re.compile(r"^[\d.]+(, ?[\d.]+)+")
_THOUSANDS = re.compile(r"\d{1,3}(,\d{3})+")
_TOOL_ALIASES = {
    "claude": "claude-code",
    "copilot-cli": "copilot",
    "github-copilot": "copilot",
    "open-code": "opencode",
}
_PROVIDER_ALIASES = {
    "azure-openai": "azure",
    "amazon-bedrock": "bedrock",
    "aws-bedrock": "bedrock",
    "github-copilot": "copilot",
    "gemini": "google",
}


def _lowercase(text: str) -> str:
    return text.strip().lower()


def _parse_tool(typed: str) -> str:
    """Returns a client's standard name. Whether the workspace has such a client is checked as the matrix expands."""
    name = re.sub("[ _]", "-", _lowercase(typed))
    return name if name in CLIENTS or name in CONTROLS else _TOOL_ALIASES.get(name, _lowercase(typed))


def _parse_rate(typed: str) -> str:
    with suppress(InvalidOperation):
        rate = Decimal(typed.strip().removeprefix("$"))
        if 0 <= rate <= 10**5:
            return f"{rate.quantize(Decimal('1e-6')).normalize():f}"
    raise Refusal(Code.BAD_AMOUNT, "Give US dollars for a million tokens, such as 2.50.")


def _parse_margin(typed: str) -> str:
    text = re.sub(r"(?i)\s*(%|points?)$", "", typed.strip())
    # Less than half a point is more likely a fraction, such as 0.05.
    if not re.fullmatch(r"\d{1,2}(\.\d{1,2})?", text, re.ASCII) or not 0.5 <= float(text) <= 50:
        raise Refusal(Code.BAD_VALUE, "Give percentage points from 0.5 to 50, such as 5.")
    return text


def _name_by_position(value: Any) -> Any:
    """Turns one text, or a list of texts, into a mapping in which each text has its number for a name."""
    if isinstance(value, dict):
        return value
    texts = value if isinstance(value, list) else [value]
    return {str(number): text for number, text in enumerate(texts, 1)}


def _validate_option(name: str, values: Sequence[str]) -> None:
    if not re.fullmatch(r"[A-Za-z][\w.-]{0,99}", name, re.ASCII):
        raise invalid_value("Write an option's name without dashes before it.", "options", name)
    if not values or any(len(value) > 2000 for value in values):
        raise invalid_value("Give it a value, of up to 2,000 characters.", "options", name)
    # A tool would read such a number only as far as its comma. A variable may hold a list, such as 0,1.
    pattern = _THOUSANDS if name.isupper() else _NUMBERS_WITH_COMMAS
    for value in filter(pattern.fullmatch, values):
        advice = list_hint(value) if ", " in value else NUMBER_ADVICE
        raise invalid_value(f"The comma in `{value[:60]}` would go to the tool as it is. {advice}", "options", name)


def _require_text_not_file_name(text: str, *key_path: str) -> None:
    if file_name := named_files.parse_file_name(text):
        problem = f"This gives the agent the name `{file_name[:80]}`, and not what that file says."
        raise invalid_value(f"{problem} Write `|` here, and paste its text on the lines below.", *key_path)


Label = Annotated[Scalar, Field(max_length=60), parsed_with(one_line)]
Version = Annotated[
    Scalar,
    matching(r"\d[\w.-]{0,40}", "an exact version, such as 2.1.0", lambda text: _lowercase(text).removeprefix("v")),
]
Model = Annotated[Scalar, matching(r"[\w@][\w.:/@+\[\]-]{0,199}", "a model's id")]
Effort = Annotated[str, *one_of(EFFORTS, {"x-high": "xhigh", "extra-high": "xhigh"})]
Dollars = Annotated[Scalar, parsed_with(lambda typed: parse_dollars(typed) and typed)]
Rate = Annotated[Scalar, parsed_with(_parse_rate)]
Text = Annotated[str, Field(max_length=20_000)]
_TEXTS_SCHEMAS = [
    {"type": "string"},
    {"type": "array", "items": {"type": "string"}},
    {"type": "object", "additionalProperties": {"type": "string"}},
]
Texts = Annotated[dict[Label, Text], BeforeValidator(_name_by_position), WithJsonSchema({"anyOf": _TEXTS_SCHEMAS})]


class CustomPrices(Section):
    """A model's prices, in US dollars for a million tokens."""

    input: Rate
    output: Rate
    cache_read: Rate | None = None
    cache_write: Rate | None = None
    cache_write_hour: Rate | None = None


class ContextSource(Section):
    """The place from which a context's files are taken. With none, the client is given no agent files at all."""

    ref: Annotated[Scalar, matching(r"\w[\w./@~^{}+-]{0,199}", "a branch, a tag or a commit")] = optional_field(
        "", "The agent files as that commit has them."
    )
    folder: Annotated[str, Field(max_length=1000)] = optional_field(
        "", "The agent files as they are now, in this folder. It starts at the top of the checkout."
    )
    files: OneOrMany[Annotated[str, Field(max_length=200)]] = optional_field(
        (), "The files to take from there, as in .gitignore. Default: those that the client reads.", max_length=100
    )
    text: dict[Annotated[str, Field(max_length=200)], Annotated[str, Field(max_length=100_000)]] = optional_field(
        {}, "More files, written out here by their paths."
    )

    @model_validator(mode="after")
    def _validate_place(self) -> Self:
        if self.ref and self.folder:
            raise invalid_value("Give `ref` or `folder`, and not both.", "folder")
        if self.files and not (self.ref or self.folder):
            raise invalid_value("Say where these are, with `ref` or `folder`.", "files")
        return self


def _name_contexts(value: Any) -> Any:
    """Lets `none:` stand for `none: {}`, and one context be written with no name."""
    if not isinstance(value, dict):
        return value
    if value and value.keys() <= ContextSource.model_fields.keys():
        return {"context": value}
    return {name: source or {} for name, source in value.items()}


class Step(Section):
    """A coding client with its model and settings, as an evaluation's YAML file gives them.

    If the model, version, effort, instructions, context or an option lists several values, each combination makes a
    setup.
    """

    name: Label = optional_field("", "The name to show in the report.")
    tool: Annotated[str, Field(max_length=200, examples=[*CLIENTS, *CONTROLS]), parsed_with(_parse_tool)] = (
        optional_field("", "The coding client: one that is shipped, or one that the workspace has added.")
    )
    version: OneOrMany[Version] = optional_field((), "The tool's version. Default: Fullbench's own pin.")
    model: OneOrMany[Model] = optional_field((), "The model's id, as the provider takes it.")
    effort: OneOrMany[Effort] = optional_field((), "Default: the catalogue's for that model, or else the tool's own.")
    options: dict[str, OneOrMany[Scalar]] = optional_field(
        {}, "The tool's own settings. A name in capitals is a variable."
    )
    instructions: Texts = optional_field({}, "Added to the end of the prompt.")
    context: Annotated[dict[Label, ContextSource], BeforeValidator(_name_contexts)] = optional_field(
        {}, "Sets of agent files to compare, by name: instructions, skills, subagents and MCP servers."
    )
    prompt: Text = optional_field("", "Replaces the usual opening. It may use {{task}} and {{previous}}.")
    provider: Annotated[str, *one_of([*PROVIDERS, COMPATIBLE], _PROVIDER_ALIASES)] = optional_field(
        "", "Default: the tool's own."
    )
    endpoint: Annotated[str, parsed_with(remote_hosts.parse_base_url)] = optional_field(
        "", "For azure and compatible: its address."
    )
    api: Annotated[str, *one_of(APIS)] = optional_field("", "The format to speak, where a provider has several.")
    region: Annotated[str, matching(r"[a-z]{2}(-[a-z]+)+-\d", "a region, such as us-east-1", _lowercase)] = (
        optional_field("", "For bedrock.")
    )
    upstream: Annotated[str, matching(r"[\w./-]{1,80}", "a provider's slug", _lowercase)] = optional_field(
        "", "For openrouter: the one provider to use."
    )
    prices: CustomPrices | None = optional_field(None, "These replace the catalogue's prices.")

    @model_validator(mode="after")
    def _validate_texts_and_options(self) -> Self:
        for placeholder in PLACEHOLDER.findall(self.prompt):
            if placeholder not in ("task", "previous"):
                written = "{{" + placeholder[:40] + "}}"
                suggestion = did_you_mean(placeholder, ["task", "previous"])
                raise invalid_value(f"There is no {written}. {suggestion}", "prompt")
        for name, values in self.options.items():
            _validate_option(name, values)
        _require_text_not_file_name(self.prompt, "prompt")
        for name, text in self.instructions.items():
            _require_text_not_file_name(text, "instructions", name)
        return self

    def axes(self) -> dict[str, list[str]]:
        """Returns the values that the step lists for its model, version, effort, instructions, context and options.

        Each of these settings is an axis: the step expands to every combination of their values. An empty string stands
        for the setting's default.
        """
        axes = {"model": self.model, "version": self.version, "effort": self.effort, "instructions": self.instructions}
        axes["context"] = tuple(self.context)
        axes |= {f"options.{name}": values for name, values in self.options.items()}
        return {axis: list(dict.fromkeys(values)) or [""] for axis, values in axes.items()}


Hosts = OneOrMany[Annotated[str, Field(max_length=300)]]


class Pipeline(Section):
    """The `steps` and `hosts` keys of a block in an evaluation's file. A step inside the block may not have them."""

    steps: OneOrMany[Step] = optional_field(
        (), "The steps of a pipeline, which run in order on one work tree.", max_length=MAX_STEPS
    )
    hosts: Hosts = optional_field((), "More hosts that this block's agents may reach.", max_length=50)


class Block(Pipeline, Step):
    """A single step or a pipeline of steps, which expands to one setup for each combination of its lists."""

    @model_validator(mode="after")
    def _validate_pipeline_keys(self) -> Self:
        step_keys = sorted(self.model_fields_set - {"name", "steps", "hosts"})
        if self.steps and step_keys:
            raise invalid_value("In a pipeline, this belongs to each step.", step_keys[0])
        return self

    def all_steps(self) -> tuple[Step, ...]:
        return self.steps or (self,)

    @property
    def setup_count(self) -> int:
        return math.prod(len(values) for step in self.all_steps() for values in step.axes().values())


class EvaluationFile(Section):
    """An evaluation: the setups to compare on a private benchmark, with their limits and budget."""

    attempts: int = Field(default=3, ge=1, le=100, description="The number of attempts of each setup on each task.")
    minutes: int = Field(
        default=freezer.DEFAULT_AGENT_MINUTES,
        ge=1,
        le=freezer.MAX_AGENT_MINUTES,
        description="The time limit of one attempt, with all its steps.",
    )
    limit: Dollars = optional_field("", "US dollars at which one attempt is stopped and graded. Default: 20.")
    token_limit: int | None = optional_field(
        None,
        "Tokens at which one attempt is stopped and graded. Default: 20 million if a model has no prices.",
        ge=1,
        le=10**10,
    )
    budget: Dollars = optional_field(
        "", "US dollars at which the run pauses. Default: 100, or as much as `limit` allows."
    )
    stop_early: bool = Field(
        default=True, description="Drop a setup that is clearly behind, and stop once the answer is in."
    )
    margin: Annotated[Scalar, parsed_with(_parse_margin)] = optional_field(
        "", "Setups within this many percentage points are the same. Default: 5."
    )
    free: bool = optional_field(False, "Refuse to run unless each route is recorded as available and free.")
    tasks: OneOrMany[Scalar] = optional_field((), "Commits, or numbers of pull requests. Default: all that are ready.")
    hosts: Hosts = optional_field((), "The hosts that agents may reach. Never a code forge.", max_length=50)
    blocks: Annotated[
        OneOrMany[Block], Field(min_length=1, description="Each block expands to every combination of its lists.")
    ]

    @model_validator(mode="after")
    def _validate_tasks(self) -> Self:
        if "tasks" in self.model_fields_set and not self.tasks:
            raise invalid_value("This names no task. Leave it out to run all that are ready.", "tasks")
        return self

    @property
    def budget_microdollars(self) -> int | None:
        return parse_dollars(self.budget) if self.budget else None

    @property
    def setup_count(self) -> int:
        return sum(block.setup_count for block in self.blocks)


def clean_name(typed: str) -> str:
    """Returns an evaluation's name from a typed name or file name: lower case, dashes for spaces, and no `.yaml`.

    Refuses a name that is over 60 characters, has other signs than dots, dashes and underscores, or is `benchmark`.
    """
    name = re.sub(r"\.ya?ml$", "", re.sub(r"\s+", "-", typed.strip().lower()))
    if not re.fullmatch(r"[a-z0-9][a-z0-9._-]{0,59}", name) or name == "benchmark":
        advice = "Use up to 60 letters, digits, dots and dashes, and not `benchmark`."
        raise Refusal(Code.BAD_NAME, f"{typed[:70]!r} cannot be an evaluation's name.", advice)
    return name


def parse_evaluation(document: Document) -> EvaluationFile:
    """Parses an evaluation's YAML, and refuses a matrix with too many setups before it is expanded."""
    file = document.read(EvaluationFile)
    if file.setup_count > MAX_SETUPS:
        largest = max(range(len(file.blocks)), key=lambda index: file.blocks[index].setup_count)
        count = f"{file.setup_count:,}" if file.setup_count < 10**12 else "over a trillion"
        message = f"The matrix has {count} setups, and the limit is {MAX_SETUPS}."
        advice = "Split it into several evaluations."
        raise document.refusal(("blocks", largest), message, Code.MATRIX_TOO_LARGE, advice)
    return file


def require_cell_limit(file: EvaluationFile, task_count: int) -> None:
    """Refuses an evaluation if its setups times `task_count` times its repetitions exceed MAX_CELLS cells."""
    cells = file.setup_count * task_count * file.attempts
    if cells > MAX_CELLS:
        factors = f"{file.setup_count} setups × {task_count:,} tasks × {file.attempts} attempts"
        message = f"{factors} is {cells:,} cells, and the limit is {MAX_CELLS:,}."
        raise Refusal(Code.MATRIX_TOO_LARGE, message, "Choose fewer of one of them.")
