"""The base class of recipes, with a default for each optional part of the `Recipe` protocol."""

from collections.abc import Iterator, Mapping

from django.conf import settings

from sandboxes import images
from sandboxes.harness import Environment, Harness
from sandboxes.recipes.protocol import FallbackCause, Project


class RecipeDefaults:
    """A base class with the values that suit an ordinary project. `Recipe` documents each of them."""

    image = images.BASE_IMAGE
    max_files = 30
    max_lines = 1500
    max_suite_seconds: int = settings.SUITE_SECONDS
    is_large = False
    has_mailing_lists = False
    mutates_by_hunk = False
    base_only_paths: tuple[str, ...] = ()
    suffixes: tuple[str, ...] = ()
    compiles_tests = False
    has_inline_tests = False

    def has_valid_syntax(self, path: str, content: bytes) -> bool:
        return True

    def added_dependencies(self, project: Project) -> list[str]:
        return []

    def drop_unfetchable(self, environment: Environment, log: str) -> Environment | None:
        return None

    def fallback_harnesses(self, project: Project, environment: Environment, cause: FallbackCause) -> Iterator[Harness]:
        return iter(())

    def runner_settings(self, project: Project) -> Mapping[str, bytes]:
        return {}

    def without_test_changes(self, path: str, before: bytes, after: bytes) -> bytes:
        return after
