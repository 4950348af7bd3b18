from collections.abc import Collection

from fullbench.error_codes import Code
from fullbench.errors import NextStep, Refusal
from sandboxes.recipes.kernel.recipe import Kernel
from sandboxes.recipes.node.recipe import Node
from sandboxes.recipes.protocol import Recipe
from sandboxes.recipes.python.recipe import Python

RECIPES: dict[str, Recipe] = {"python": Python(), "node": Node(), Kernel.name: Kernel()}


def get_recipe(name: str) -> Recipe:
    if recipe := RECIPES.get(name.strip().lower()):
        return recipe
    raise Refusal(Code.UNKNOWN_RECIPE, f"There is no recipe {name!r}.", f"Choose from: {', '.join(RECIPES)}.")


def detect_recipe(paths: Collection[str]) -> Recipe:
    """Of those that suit the files, the one that takes the most of them for code. A kernel is only ever a kernel."""
    if (kernel := RECIPES[Kernel.name]).suits(paths):
        return kernel
    if suited := [recipe for recipe in RECIPES.values() if recipe.suits(paths)]:
        return max(suited, key=lambda recipe: sum(recipe.classify(path) == "code" for path in paths))
    raise Refusal(
        Code.NO_RECIPE,
        "No recipe suits this repository's files.",
        f"Fullbench has recipes for: {', '.join(RECIPES)}.",
        NextStep("Name one to try it anyway.", "fullbench mine --recipe NAME"),
    )
