"""What an evaluation's file may say. docs/yaml.md is its reference."""

import math
import re
from decimal import Decimal, InvalidOperation
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, WithJsonSchema, model_validator

from benchmarks.evaluations import named_files
from benchmarks.runs import freezing
from benchmarks.runs.controls import CONTROLS
from benchmarks.runs.prompts import PLACEHOLDER
from fullbench import hosts
from fullbench.error_codes import Code
from fullbench.refusal import Refusal
from fullbench.text import one_line, parse_dollars
from fullbench.yamlfiles import (
    NUMBER_ADVICE,
    Document,
    Many,
    Scalar,
    Section,
    list_hint,
    nearest,
    one_of,
    optional,
    read_by,
    wrong,
)
from sandboxes.clients import CLIENTS
from sandboxes.gateway.providers import COMPATIBLE, PROVIDERS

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

    return read_by(check)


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


Label = Annotated[Scalar, Field(max_length=60), read_by(one_line)]
Version = Annotated[
    Scalar,
    _matching(r"\d[\w.-]{0,40}", "an exact version, such as 2.1.0", lambda text: _lowered(text).removeprefix("v")),
]
Model = Annotated[Scalar, _matching(r"[\w@][\w.:/@+\[\]-]{0,199}", "a model's id")]
Effort = Annotated[str, *one_of(EFFORTS, {"x-high": "xhigh", "extra-high": "xhigh"})]
Dollars = Annotated[Scalar, read_by(lambda typed: parse_dollars(typed) and typed)]
Rate = Annotated[Scalar, read_by(_rate)]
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
    name: Label = optional("", "What the report calls it.")
    tool: Annotated[str, *one_of([*CLIENTS, *CONTROLS], _TOOLS)] = optional("", "The coding client.")
    version: Many[Version] = optional((), "Of the tool. Default: the one that Fullbench pins.")
    model: Many[Model] = optional((), "Its id, as the provider takes it.")
    effort: Many[Effort] = optional((), "Default: the catalogue's for that model, or else the tool's own.")
    options: dict[str, Many[Scalar]] = optional({}, "The tool's own settings. A name in capitals is a variable.")
    instructions: Texts = optional({}, "Added to the end of the prompt.")
    prompt: Text = optional("", "In the place of the usual opening. It may use {{task}} and {{previous}}.")
    provider: Annotated[str, *one_of([*PROVIDERS, COMPATIBLE], _PROVIDERS)] = optional("", "Default: the tool's own.")
    endpoint: Annotated[str, read_by(hosts.base_url)] = optional("", "For azure and compatible: its address.")
    api: Annotated[str, *one_of(["chat", "responses", "messages"])] = optional(
        "", "For compatible and copilot: its format."
    )
    region: Annotated[str, _matching(r"[a-z]{2}(-[a-z]+)+-\d", "a region, such as us-east-1", _lowered)] = optional(
        "", "For bedrock."
    )
    upstream: Annotated[str, _matching(r"[\w./-]{1,80}", "a provider's slug", _lowered)] = optional(
        "", "For openrouter: the one provider to use."
    )
    prices: OwnPrices | None = optional(None, "In the place of the catalogue's.")

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        for word in PLACEHOLDER.findall(self.prompt):
            if word not in ("task", "previous"):
                raise wrong(f"There is no {{{{{word[:40]}}}}}. {nearest(word, ['task', 'previous'])}", "prompt")
        for name, values in self.options.items():
            if not re.fullmatch(r"[A-Za-z][\w.-]{0,99}", name, re.ASCII):
                raise wrong("Write an option's name without dashes before it.", "options", name)
            if not values or any(len(value) > 2000 for value in values):
                raise wrong("Give it a value, of up to 2,000 characters.", "options", name)
            # A tool would read such a number only as far as its comma. A variable may hold a list, such as 0,1.
            numbers = _THOUSANDS if name.isupper() else _NUMBERS_WITH_COMMAS
            if typed := next(filter(numbers.fullmatch, values), ""):
                advice = list_hint(typed) if ", " in typed else NUMBER_ADVICE
                raise wrong(f"The comma in `{typed[:60]}` would go to the tool as it is. {advice}", "options", name)
        texts = {("prompt",): self.prompt} | {("instructions", name): text for name, text in self.instructions.items()}
        for place, text in texts.items():
            if file_name := named_files.file_named_by(text):
                problem = f"This gives the agent the name `{file_name[:80]}`, and not what that file says."
                raise wrong(f"{problem} Write `|` here, and paste its text on the lines below.", *place)
        return self

    def axes(self) -> dict[str, list[str]]:
        """The values that it takes on each axis of the matrix. An empty one stands for the default."""
        given = {"model": self.model, "version": self.version, "effort": self.effort, "instructions": self.instructions}
        every = given | {f"options.{name}": values for name, values in self.options.items()}
        return {axis: list(dict.fromkeys(values)) or [""] for axis, values in every.items()}


Hosts = Many[Annotated[str, Field(max_length=300)]]


class Pipeline(Section):
    steps: Many[Step] = optional((), "A pipeline: they run in order, on one work tree.", max_length=MOST_STEPS)
    hosts: Hosts = optional((), "Approved for this block, beside those for all.", max_length=50)


class Block(Pipeline, Step):
    @model_validator(mode="after")
    def _is_one_or_the_other(self) -> Self:
        if self.steps and (own := sorted(self.model_fields_set - {"name", "steps", "hosts"})):
            raise wrong("In a pipeline, this belongs to each step.", own[0])
        return self

    def all_steps(self) -> tuple[Step, ...]:
        return self.steps or (self,)

    @property
    def size(self) -> int:
        return math.prod(len(values) for step in self.all_steps() for values in step.axes().values())


class EvaluationFile(Section):
    attempts: int = Field(default=3, ge=1, le=100, description="Of each setup on each task.")
    minutes: int = Field(
        default=freezing.AGENT_MINUTES,
        ge=1,
        le=freezing.MOST_MINUTES,
        description="For one attempt, with all its steps.",
    )
    limit: Dollars = optional("", "US dollars at which one attempt is stopped and graded. Default: 20.")
    token_limit: int | None = optional(
        None,
        "Tokens at which one attempt is stopped and graded. Default: 20 million if a model has no prices.",
        ge=1,
        le=10**10,
    )
    budget: Dollars = optional("", "US dollars at which the run pauses. Default: 100, or as much as `limit` allows.")
    free: bool = optional(False, "Refuse to run unless each route is recorded as available and free.")
    tasks: Many[Scalar] = optional((), "Commits, or numbers of pull requests. Default: all that are ready.")
    hosts: Hosts = optional((), "Those that agents may reach. Never a code forge.", max_length=50)
    blocks: Annotated[Many[Block], Field(min_length=1, description="Each expands to every combination of its lists.")]

    @model_validator(mode="after")
    def _names_its_tasks(self) -> Self:
        if "tasks" in self.model_fields_set and not self.tasks:
            raise wrong("This names no task. Leave it out to run all that are ready.", "tasks")
        return self

    @property
    def size(self) -> int:
        """How many setups it has."""
        return sum(block.size for block in self.blocks)


def well_named(typed: str) -> str:
    name = re.sub(r"\.ya?ml$", "", re.sub(r"\s+", "-", typed.strip().lower()))
    if not re.fullmatch(r"[a-z0-9][a-z0-9._-]{0,59}", name) or name == "benchmark":
        step = "Use up to 60 letters, digits, dots and dashes, and not `benchmark`."
        raise Refusal(Code.BAD_NAME, f"{typed[:70]!r} cannot be an evaluation's name.", step)
    return name


def read(document: Document) -> EvaluationFile:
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


def require_room(file: EvaluationFile, tasks: int) -> None:
    if (cells := file.size * tasks * file.attempts) > MOST_CELLS:
        sizes = f"{file.size} setups × {tasks:,} tasks × {file.attempts} attempts"
        message = f"{sizes} is {cells:,} cells, and the limit is {MOST_CELLS:,}."
        raise Refusal(Code.MATRIX_TOO_LARGE, message, "Choose fewer of one of them.")
