"""What an evaluation's file may say. docs/yaml.md is its reference."""

import math
import re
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
    one_of,
    optional_field,
    parsed_with,
)
from sandboxes.clients import CLIENTS
from sandboxes.providers.table import COMPATIBLE, PROVIDERS

MOST_CELLS = 10_000
MOST_SETUPS = 100
MOST_STEPS = 8
EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
_NUMBERS_WITH_COMMAS = re.compile(r"[\d.]+(, ?[\d.]+)+")
_THOUSANDS = re.compile(r"\d{1,3}(,\d{3})+")
_TOOLS = {"claude": "claude-code", "copilot-cli": "copilot", "github-copilot": "copilot", "open-code": "opencode"}
_PROVIDERS = {
    "azure-openai": "azure",
    "amazon-bedrock": "bedrock",
    "aws-bedrock": "bedrock",
    "github-copilot": "copilot",
}


def _matching(pattern: str, example: str, tidy: Any = str.strip) -> Any:
    def check(typed: str) -> str:
        if not re.fullmatch(pattern, text := tidy(typed), re.ASCII):
            raise Refusal(Code.BAD_VALUE, f"{typed[:60]!r} is not {example}.", list_hint(typed))
        return str(text)

    return parsed_with(check)


def _lowered(text: str) -> str:
    return text.strip().lower()


def _rate(typed: str) -> str:
    try:
        if 0 <= (rate := Decimal(typed.strip().removeprefix("$"))) <= 10**5:
            return f"{rate.quantize(Decimal('1e-6')).normalize():f}"
    except InvalidOperation:
        pass
    raise Refusal(Code.BAD_AMOUNT, "Give US dollars for a million tokens, such as 2.50.")


def _named(given: Any) -> Any:
    """One text or a list of them, as if each had its number for a name."""
    texts = given if isinstance(given, list) else [given]
    return given if isinstance(given, dict) else {str(at): text for at, text in enumerate(texts, 1)}


Label = Annotated[Scalar, Field(max_length=60), parsed_with(one_line)]
Version = Annotated[
    Scalar,
    _matching(r"\d[\w.-]{0,40}", "an exact version, such as 2.1.0", lambda text: _lowered(text).removeprefix("v")),
]
Model = Annotated[Scalar, _matching(r"[\w@][\w.:/@+\[\]-]{0,199}", "a model's id")]
Effort = Annotated[str, *one_of(EFFORTS, {"x-high": "xhigh", "extra-high": "xhigh"})]
Dollars = Annotated[Scalar, parsed_with(lambda typed: parse_dollars(typed) and typed)]
Rate = Annotated[Scalar, parsed_with(_rate)]
Text = Annotated[str, Field(max_length=20_000)]
_TEXTS = [
    {"type": "string"},
    {"type": "array", "items": {"type": "string"}},
    {"type": "object", "additionalProperties": {"type": "string"}},
]
Texts = Annotated[dict[Label, Text], BeforeValidator(_named), WithJsonSchema({"anyOf": _TEXTS})]


class OwnPrices(Section):
    """US dollars for a million tokens."""

    input: Rate
    output: Rate
    cache_read: Rate | None = None
    cache_write: Rate | None = None
    cache_write_hour: Rate | None = None


class Step(Section):
    name: Label = optional_field("", "What the report calls it.")
    tool: Annotated[str, *one_of([*CLIENTS, *CONTROLS], _TOOLS)] = optional_field("", "The coding client.")
    version: OneOrMany[Version] = optional_field((), "Of the tool. Default: the one that Fullbench pins.")
    model: OneOrMany[Model] = optional_field((), "Its id, as the provider takes it.")
    effort: OneOrMany[Effort] = optional_field((), "Default: the catalogue's for that model, or else the tool's own.")
    options: dict[str, OneOrMany[Scalar]] = optional_field(
        {}, "The tool's own settings. A name in capitals is a variable."
    )
    instructions: Texts = optional_field({}, "Added to the end of the prompt.")
    prompt: Text = optional_field("", "In the place of the usual opening. It may use {{task}} and {{previous}}.")
    provider: Annotated[str, *one_of([*PROVIDERS, COMPATIBLE], _PROVIDERS)] = optional_field(
        "", "Default: the tool's own."
    )
    endpoint: Annotated[str, parsed_with(remote_hosts.parse_base_url)] = optional_field(
        "", "For azure and compatible: its address."
    )
    api: Annotated[str, *one_of(["chat", "responses", "messages"])] = optional_field(
        "", "For compatible and copilot: its format."
    )
    region: Annotated[str, _matching(r"[a-z]{2}(-[a-z]+)+-\d", "a region, such as us-east-1", _lowered)] = (
        optional_field("", "For bedrock.")
    )
    upstream: Annotated[str, _matching(r"[\w./-]{1,80}", "a provider's slug", _lowered)] = optional_field(
        "", "For openrouter: the one provider to use."
    )
    prices: OwnPrices | None = optional_field(None, "In the place of the catalogue's.")

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        for word in PLACEHOLDER.findall(self.prompt):
            if word not in ("task", "previous"):
                raise invalid_value(
                    f"There is no {{{{{word[:40]}}}}}. {did_you_mean(word, ['task', 'previous'])}", "prompt"
                )
        for name, values in self.options.items():
            if not re.fullmatch(r"[A-Za-z][\w.-]{0,99}", name, re.ASCII):
                raise invalid_value("Write an option's name without dashes before it.", "options", name)
            if not values or any(len(value) > 2000 for value in values):
                raise invalid_value("Give it a value, of up to 2,000 characters.", "options", name)
            # A tool would read such a number only as far as its comma. A variable may hold a list, such as 0,1.
            numbers = _THOUSANDS if name.isupper() else _NUMBERS_WITH_COMMAS
            if typed := next(filter(numbers.fullmatch, values), ""):
                advice = list_hint(typed) if ", " in typed else NUMBER_ADVICE
                raise invalid_value(
                    f"The comma in `{typed[:60]}` would go to the tool as it is. {advice}", "options", name
                )
        texts = {("prompt",): self.prompt} | {("instructions", name): text for name, text in self.instructions.items()}
        for place, text in texts.items():
            if file_name := named_files.file_named_by(text):
                problem = f"This gives the agent the name `{file_name[:80]}`, and not what that file says."
                raise invalid_value(f"{problem} Write `|` here, and paste its text on the lines below.", *place)
        return self

    def axes(self) -> dict[str, list[str]]:
        """The values that it takes on each axis of the matrix. An empty one stands for the default."""
        given = {"model": self.model, "version": self.version, "effort": self.effort, "instructions": self.instructions}
        every = given | {f"options.{name}": values for name, values in self.options.items()}
        return {axis: list(dict.fromkeys(values)) or [""] for axis, values in every.items()}


Hosts = OneOrMany[Annotated[str, Field(max_length=300)]]


class Pipeline(Section):
    steps: OneOrMany[Step] = optional_field(
        (), "A pipeline: they run in order, on one work tree.", max_length=MOST_STEPS
    )
    hosts: Hosts = optional_field((), "Approved for this block, beside those for all.", max_length=50)


class Block(Pipeline, Step):
    @model_validator(mode="after")
    def _is_one_or_the_other(self) -> Self:
        if self.steps and (own := sorted(self.model_fields_set - {"name", "steps", "hosts"})):
            raise invalid_value("In a pipeline, this belongs to each step.", own[0])
        return self

    def all_steps(self) -> tuple[Step, ...]:
        return self.steps or (self,)

    @property
    def size(self) -> int:
        return math.prod(len(values) for step in self.all_steps() for values in step.axes().values())


class EvaluationFile(Section):
    attempts: int = Field(default=3, ge=1, le=100, description="Of each setup on each task.")
    minutes: int = Field(
        default=freezer.DEFAULT_AGENT_MINUTES,
        ge=1,
        le=freezer.MAX_AGENT_MINUTES,
        description="For one attempt, with all its steps.",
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
    free: bool = optional_field(False, "Refuse to run unless each route is recorded as available and free.")
    tasks: OneOrMany[Scalar] = optional_field((), "Commits, or numbers of pull requests. Default: all that are ready.")
    hosts: Hosts = optional_field((), "Those that agents may reach. Never a code forge.", max_length=50)
    blocks: Annotated[
        OneOrMany[Block], Field(min_length=1, description="Each expands to every combination of its lists.")
    ]

    @model_validator(mode="after")
    def _names_its_tasks(self) -> Self:
        if "tasks" in self.model_fields_set and not self.tasks:
            raise invalid_value("This names no task. Leave it out to run all that are ready.", "tasks")
        return self

    @property
    def size(self) -> int:
        """How many setups it has."""
        return sum(block.size for block in self.blocks)


def clean_name(typed: str) -> str:
    name = re.sub(r"\.ya?ml$", "", re.sub(r"\s+", "-", typed.strip().lower()))
    if not re.fullmatch(r"[a-z0-9][a-z0-9._-]{0,59}", name) or name == "benchmark":
        step = "Use up to 60 letters, digits, dots and dashes, and not `benchmark`."
        raise Refusal(Code.BAD_NAME, f"{typed[:70]!r} cannot be an evaluation's name.", step)
    return name


def parse_evaluation(document: Document) -> EvaluationFile:
    """A matrix is counted before it is written out."""
    file = document.read(EvaluationFile)
    if file.size > MOST_SETUPS:
        largest = max(range(len(file.blocks)), key=lambda at: file.blocks[at].size)
        size = f"{file.size:,}" if file.size < 10**12 else "over a trillion"
        message = f"The matrix has {size} setups, and the limit is {MOST_SETUPS}."
        raise document.refusal(
            ("blocks", largest), message, Code.MATRIX_TOO_LARGE, "Split it into several evaluations."
        )
    return file


def require_cell_limit(file: EvaluationFile, tasks: int) -> None:
    if (cells := file.size * tasks * file.attempts) > MOST_CELLS:
        sizes = f"{file.size} setups × {tasks:,} tasks × {file.attempts} attempts"
        message = f"{sizes} is {cells:,} cells, and the limit is {MOST_CELLS:,}."
        raise Refusal(Code.MATRIX_TOO_LARGE, message, "Choose fewer of one of them.")
