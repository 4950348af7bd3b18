from collections.abc import Collection

from fullbench.refusal import Refusal
from sandboxes.recipes.protocol import Recipe
from sandboxes.recipes.python.recipe import Python

RECIPES: dict[str, Recipe] = {recipe.name: recipe for recipe in [Python()]}


def recipe_named(name: str) -> Recipe:
    if recipe := RECIPES.get(name.strip().lower()):
        return recipe
    raise Refusal("unknown_recipe", f"There is no recipe {name!r}.", f"Choose from: {', '.join(RECIPES)}.")


def suggest(paths: Collection[str]) -> Recipe:
    for recipe in RECIPES.values():
        if recipe.suits(paths):
            return recipe
    raise Refusal(
        "no_recipe",
        "No recipe suits this repository's files.",
        f"Fullbench has recipes for: {', '.join(RECIPES)}. Name one with --recipe to try it anyway.",
    )
