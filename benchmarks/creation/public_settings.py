"""Reads and changes a public benchmark's settings, which are published with each of its versions.

They are a part of a private benchmark's: those that say how the project is built and tested, and that anyone can
repeat. None of them lets a creator choose among the commits that a recipe would take.
"""

from django.db import IntegrityError, transaction

from benchmarks.creation import private_benchmarks
from benchmarks.creation.private_benchmarks import Settings
from benchmarks.models import Benchmark
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.util.yaml_files import Document
from fullbench.workspaces.models import Member, Role
from mining import sources
from mining.git import mirrors
from mining.source_settings import PUBLIC_KEYS
from sandboxes.recipes import commands
from sandboxes.recipes.protocol import Recipe

KEYS = ("recipe", *PUBLIC_KEYS)


def read_settings(text: str) -> Settings:
    """Parses a public benchmark's YAML settings, and refuses any that only a private benchmark may have."""
    document = Document(text, "The settings")
    new_settings = document.read(Settings)
    require_public(document, new_settings)
    return new_settings


def require_public(document: Document, new_settings: Settings) -> None:
    """Refuses settings that a public benchmark may not have, and names their line in the YAML document."""
    if problem := new_settings.parsed_settings.find_private_only():
        raise document.refusal(*problem)
    private_benchmarks.require_consistent(document, new_settings)


def choose_recipe(repository: str, new_settings: Settings, default: str = "") -> Recipe:
    """Returns the recipe for a public benchmark with these settings. Refuses a repository that cannot be read.

    It is the settings' `commands` or `recipe`, or else the one named `default`, or else the one that suits the files.
    """
    if new_settings.commands:
        mirrors.list_files(repository)
        return new_settings.parsed_settings.apply_to_recipe(commands.RECIPE_NAME)
    recipe = sources.choose_recipe(repository, new_settings.recipe or default.replace(commands.RECIPE_NAME, ""))
    private_benchmarks.require_recipe_takes(recipe.name, new_settings)
    return recipe


def change_settings(member: Member, benchmark: Benchmark, new_settings: Settings) -> None:
    """Replaces a public benchmark's settings, and queues its mining. Its versions keep the settings that they had.

    Once it has a version, the settings that decide which commits are eligible are fixed. Otherwise a creator could
    drop tasks after seeing their results, and the page would not list them as left out.
    """
    member.require(Role.OWNER, benchmark.workspace_id)
    private_benchmarks.require_settings(benchmark)
    source = benchmark.source
    recipe = choose_recipe(source.repository, new_settings, source.recipe).name
    selects_alike = source.parsed_settings.selection_key == new_settings.parsed_settings.selection_key
    try:
        with transaction.atomic():
            benchmark.lock()
            if not (selects_alike and recipe == source.recipe) and benchmark.versions.filter(refusal="").exists():
                message = f"{benchmark} has a version, so its recipe and its `tests` and `code` cannot change."
                advice = "Keep those, and change `services`, `packages`, `setup` or `variables`."
                raise Refusal(Code.PUBLIC_BENCHMARK, message, advice)
            private_benchmarks.change_settings(member, benchmark, recipe, new_settings)
    except IntegrityError as error:
        message = f"This workspace already has a public benchmark of {source} with the {recipe} recipe."
        raise Refusal(Code.ALREADY_EXISTS, message, "Change that one's settings.") from error
