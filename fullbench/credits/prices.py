"""What the operator charges, in credits."""

from dataclasses import asdict, dataclass

from django.conf import settings


@dataclass(frozen=True)
class Prices:
    validation: int
    attempt: int


def for_sandbox(is_large: bool) -> Prices:
    if is_large:
        return Prices(settings.LARGE_VALIDATION_CREDITS, settings.LARGE_ATTEMPT_CREDITS)
    return Prices(settings.VALIDATION_CREDITS, settings.ATTEMPT_CREDITS)


def price_list() -> dict[str, int]:
    large = {f"large_{name}": price for name, price in asdict(for_sandbox(is_large=True)).items()}
    return asdict(for_sandbox(is_large=False)) | large
