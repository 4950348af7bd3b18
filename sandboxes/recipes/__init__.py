"""Recipes, which know how the projects of one ecosystem are laid out, installed and tested.

Start at `protocol`, which describes a recipe and lists the steps to add one. `RECIPES` below is the table of those
that a user can name. `python/` is the plainest to copy from.

A recipe may import the rest of `sandboxes`, and the shared modules in this folder. It knows nothing of the database.
"""

from collections.abc import Collection

from fullbench.error_codes import Code
from fullbench.errors import NextStep, Refusal
from sandboxes.recipes import other_languages
from sandboxes.recipes.go.recipe import GoRecipe
from sandboxes.recipes.java.recipe import JavaRecipe
from sandboxes.recipes.kernel.recipe import KernelRecipe
from sandboxes.recipes.node.recipe import NodeRecipe
from sandboxes.recipes.protocol import FileKind, Recipe
from sandboxes.recipes.python.recipe import PythonRecipe
from sandboxes.recipes.rust.recipe import RustRecipe

RECIPES: dict[str, Recipe] = {
    PythonRecipe.name: PythonRecipe(),
    NodeRecipe.name: NodeRecipe(),
    JavaRecipe.name: JavaRecipe(),
    GoRecipe.name: GoRecipe(),
    RustRecipe.name: RustRecipe(),
    KernelRecipe.name: KernelRecipe(),
}


def get_recipe(name: str) -> Recipe:
    """Returns the recipe with the given name, ignoring letter case. Raises a Refusal if the name is unknown."""
    if recipe := RECIPES.get(name.strip().lower()):
        return recipe
    raise Refusal(Code.UNKNOWN_RECIPE, f"There is no recipe {name!r}.", f"Choose from: {', '.join(RECIPES)}.")


def suitable_recipes(paths: Collection[str]) -> list[Recipe]:
    """Returns every recipe that suits a repository with these files."""
    return [recipe for recipe in RECIPES.values() if recipe.supports(paths)]


def detect_recipe(paths: Collection[str]) -> Recipe:
    """Returns the recipe that suits a repository with these files. Raises a Refusal if no recipe does.

    The kernel recipe wins whenever it suits. Otherwise the winner is the suitable recipe with the most source files in
    its own language. A recipe that has no test there does not suit a repository that is mostly in another language.
    """
    # A kernel tree has Python scripts too, and is never a Python project.
    kernel = RECIPES[KernelRecipe.name]
    if kernel.supports(paths):
        return kernel
    language, language_files = other_languages.main_language(paths)
    candidates = [
        recipe
        for recipe in suitable_recipes(paths)
        if recipe.has_inline_tests
        or _count_files(recipe, paths, FileKind.TEST)
        or _count_files(recipe, paths, FileKind.CODE) >= language_files
    ]
    if candidates:
        return max(candidates, key=lambda recipe: _count_files(recipe, paths, FileKind.CODE))
    what = f"this repository, which is mostly {language}" if language else "this repository's files"
    raise Refusal(
        Code.NO_RECIPE,
        f"No recipe suits {what}: there are recipes for {', '.join(RECIPES)}.",
        NextStep("Give its own build and test `commands` in the settings.", "fullbench mine REPO --settings-file FILE"),
    )


def _count_files(recipe: Recipe, paths: Collection[str], kind: FileKind) -> int:
    """Returns how many of the files in a recipe's own language are of this kind."""
    return sum(path.endswith(recipe.suffixes) and recipe.classify(path) == kind for path in paths)
