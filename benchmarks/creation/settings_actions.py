"""The action that saves the YAML settings of a public or a private benchmark, for pages and agent tools."""

from benchmarks.creation import private_benchmarks, public_settings
from benchmarks.models import Benchmark
from fullbench.workspaces.models import Member


def save_settings(member: Member, benchmark: Benchmark, text: str) -> None:
    """Replaces a benchmark's settings with those in a YAML text, and queues its mining."""
    private_benchmarks.require_settings(benchmark)
    if not benchmark.is_private:
        public_settings.change_settings(member, benchmark, public_settings.read_settings(text))
        return
    new_settings = private_benchmarks.read_settings(member, text)
    recipe = private_benchmarks.choose_recipe(member, benchmark.source.repository, new_settings)
    private_benchmarks.change_settings(member, benchmark, recipe, new_settings)
