"""`fullbench image`, which builds a recipe's sandbox image."""

from typing import Any

from django.core.management.base import CommandParser

from benchmarks.tasks import recipe_images
from fullbench.cli import base
from sandboxes.recipes import get_recipe


class Command(base.Command):
    help = "Build a recipe's sandbox image, so that its tasks can be validated and run."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("recipe", metavar="RECIPE", help="such as linux-kernel-kunit")

    def act(self, **options: Any) -> base.JsonFields:
        recipe = get_recipe(options["recipe"])
        image = recipe_images.build_image(recipe)
        self.terminal.say(f"The {image.name} image is built and works. The {recipe.name} recipe can run here.")
        return {"recipe": recipe.name, "image": image.name, "digest": image.digest}
