"""Tracks the sandbox images that are too large to build on first use, which the operator must build beforehand."""

from benchmarks.models import BuiltImage
from fullbench.error_codes import Code
from fullbench.errors import NextStep, Refusal
from sandboxes import backends
from sandboxes.diagnostics import doctor
from sandboxes.recipes.protocol import Recipe


def missing_image_refusal(recipe: Recipe) -> Refusal | None:
    """Returns a refusal if the recipe needs an image that the operator has not built, and otherwise None."""
    # The web server need not run on a worker's machine, so this asks the database and not the local cache.
    if not recipe.is_large or BuiltImage.objects.filter(name=recipe.image.name).exists():
        return None
    message = f"The {recipe.name} recipe cannot run here yet: its sandbox image has not been built."
    build = NextStep("The operator builds it once.", f"fullbench image {recipe.name}")
    return Refusal(Code.IMAGE_MISSING, message, build)


def require_image(recipe: Recipe) -> None:
    """Refuses a recipe that needs an image that the operator has not built."""
    if refusal := missing_image_refusal(recipe):
        raise refusal


def build_image(recipe: Recipe) -> BuiltImage:
    """Builds and tests a recipe's sandbox image on this machine, and saves and returns the BuiltImage that records it.

    That record lets the whole site use the recipe. Other workers build a copy when they first need the image. Refuses
    if this machine cannot run the recipe, or if the image fails its test.
    """
    if problem := doctor.recipe_problem(recipe):
        raise problem
    digest = backends.current_backend().image_digest(recipe.image)
    finding = doctor.self_test(recipe)
    if not finding.ok:
        raise Refusal(Code.IMAGE_BROKEN, f"The image does not work: {finding.detail}", finding.fix)
    image, _ = BuiltImage.objects.update_or_create(name=recipe.image.name, defaults={"digest": digest})
    return image
