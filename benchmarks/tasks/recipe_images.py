"""Which recipes this deployment can run, and the operator's action that readies one."""

from benchmarks.models import BuiltImage
from fullbench.error_codes import Code
from fullbench.errors import NextStep, Refusal
from sandboxes import backends
from sandboxes.diagnostics import doctor
from sandboxes.recipes.protocol import Recipe


def missing_image_refusal(recipe: Recipe) -> Refusal | None:
    """The site's machine need not be a worker's, so the database is asked, and not this machine's cache."""
    if not recipe.is_large or BuiltImage.objects.filter(name=recipe.image.name).exists():
        return None
    message = f"The {recipe.name} recipe cannot run here yet: its sandbox image has not been built."
    return Refusal(
        Code.IMAGE_MISSING, message, NextStep("The operator builds it once.", f"fullbench image {recipe.name}")
    )


def require_image(recipe: Recipe) -> None:
    if refusal := missing_image_refusal(recipe):
        raise refusal


def build_image(recipe: Recipe) -> BuiltImage:
    """Proves it on this machine. Other workers then build their own when they first need it."""
    if problem := doctor.recipe_problem(recipe):
        raise problem
    digest = backends.current_backend().image_digest(recipe.image)
    if not (finding := doctor.self_test(recipe)).ok:
        raise Refusal(Code.IMAGE_BROKEN, f"The image does not work: {finding.detail}", finding.fix)
    return BuiltImage.objects.update_or_create(name=recipe.image.name, defaults={"digest": digest})[0]
