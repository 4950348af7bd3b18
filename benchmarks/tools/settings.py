"""The agent tools that read and replace a public or a private benchmark's settings."""

from typing import Annotated

from pydantic import Field, StringConstraints

from benchmarks.creation import private_benchmarks, settings_actions
from benchmarks.models import Benchmark
from benchmarks.tools import progress
from benchmarks.tools.lookups import find_benchmark
from benchmarks.tools.progress import Progress
from fullbench.agent_api.registry import WRITE, tool
from fullbench.agent_api.tool_types import Id, Untrusted, untrusted
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.util import yaml_files
from fullbench.util.values import Value
from fullbench.workspaces.api_tokens import Caller
from fullbench.workspaces.models import Role

Yaml = Annotated[
    str, StringConstraints(max_length=yaml_files.MAX_CHARACTERS), Field(description="In YAML. See get_file_schemas.")
]


class SavedSettings(Value):
    settings: Untrusted
    proposed_settings: Untrusted | None = Field(
        description="More, from its CI files. Ask the person before adding any."
    )


@tool("Mine")
def get_public_settings(caller: Caller, benchmark_id: Id) -> SavedSettings:
    """Returns a public benchmark's settings, and those that its CI files suggest, in YAML."""
    return _describe(_find(caller, benchmark_id, is_private=False))


@tool("Mine", Role.OWNER, WRITE, "benchmark-settings.save", is_destructive=True)
def configure_public_benchmark(caller: Caller, benchmark_id: Id, settings: Yaml) -> Progress:
    """Replaces a public benchmark's services, packages, setup, variables and commands, and mines again.

    They are published with its next version. Its tasks may then need validating again.
    """
    benchmark = _find(caller, benchmark_id, is_private=False)
    settings_actions.save_settings(caller.member, benchmark, settings)
    return progress.describe(benchmark)


@tool("Private")
def get_private_settings(caller: Caller, benchmark_id: Id) -> SavedSettings:
    """Returns a private benchmark's settings, and those that its CI files suggest, in YAML."""
    return _describe(_find(caller, benchmark_id, is_private=True))


@tool("Private", Role.OWNER, WRITE, "benchmark-settings.save", is_destructive=True)
def configure_private_benchmark(caller: Caller, benchmark_id: Id, settings: Yaml) -> Progress:
    """Replaces all of a private benchmark's settings and mines again. Its tasks may then need validating again."""
    benchmark = _find(caller, benchmark_id, is_private=True)
    settings_actions.save_settings(caller.member, benchmark, settings)
    return progress.describe(benchmark)


def _find(caller: Caller, benchmark_id: int, is_private: bool) -> Benchmark:
    """Returns a benchmark that has settings. It refuses one of the other kind, so that none is published by mistake."""
    benchmark = find_benchmark(caller, benchmark_id)
    private_benchmarks.require_settings(benchmark)
    if benchmark.is_private != is_private:
        kind, code = ("private", Code.PRIVATE_BENCHMARK) if benchmark.is_private else ("public", Code.PUBLIC_BENCHMARK)
        raise Refusal(code, f"{benchmark} is {kind}.", f"Call get_{kind}_settings or configure_{kind}_benchmark.")
    return benchmark


def _describe(benchmark: Benchmark) -> SavedSettings:
    proposal = benchmark.source.proposed_settings
    return SavedSettings(
        settings=untrusted(private_benchmarks.settings_as_yaml(benchmark), yaml_files.MAX_CHARACTERS),
        proposed_settings=untrusted(proposal) if proposal else None,
    )
