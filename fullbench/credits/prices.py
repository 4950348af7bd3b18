"""The operator's prices for a validation and an attempt, in credits."""

from dataclasses import dataclass

from django.conf import settings


@dataclass(frozen=True)
class Prices:
    """The credits that one validation and one attempt cost, in one size of sandbox."""

    validation: int
    attempt: int


def for_sandbox(is_large: bool) -> Prices:
    """Returns the prices in credits of a validation and an attempt, in an ordinary or a large sandbox.

    Linux kernel tasks need the large sandbox.
    """
    if is_large:
        return Prices(settings.LARGE_VALIDATION_CREDITS, settings.LARGE_ATTEMPT_CREDITS)
    return Prices(settings.VALIDATION_CREDITS, settings.ATTEMPT_CREDITS)


def price_list() -> dict[str, int]:
    """Returns the prices in credits of a validation and an attempt, each in an ordinary and in a large sandbox.

    The dictionary's keys are the names that web pages, commands and agent tools show.
    """
    ordinary = for_sandbox(is_large=False)
    large = for_sandbox(is_large=True)
    return {
        "validation": ordinary.validation,
        "attempt": ordinary.attempt,
        "large_validation": large.validation,
        "large_attempt": large.attempt,
    }
