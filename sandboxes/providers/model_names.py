"""Decides whether the model that a reply names is the one that was asked for."""

import re

_FULL_DATE = re.compile(r"(?P<name>.+)-(?P<year>20\d\d)-?(?P<month>0[1-9]|1[0-2])-?(?P<day>[0-3]\d)")


def is_same_model(answered: str, asked: str) -> bool:
    """Returns whether `answered` is the model that was asked for, perhaps with the date of its revision.

    OpenRouter answers with a slug that ends in a full date. That date replaces any shorter one in the model's id, and
    the version number may have moved: `claude-haiku-4.5` is answered as `claude-4.5-haiku-20251001`.
    """
    if answered == asked:
        return True
    if not (dated := _FULL_DATE.fullmatch(answered)):
        return False
    year, month, day = dated["year"], dated["month"], dated["day"]
    ways_to_write_the_date = (
        f"{year}{month}{day}",
        f"{year}-{month}-{day}",
        f"{month}{day}",
        f"{month}-{day}",
        f"{year[2:]}{month}",
        f"{month}-{year}",
    )
    names = {asked, *(asked.removesuffix(f"-{date}") for date in ways_to_write_the_date)}
    return any(_words_and_numbers(name) == _words_and_numbers(dated["name"]) for name in names)


def _words_and_numbers(name: str) -> tuple[list[str], list[str]]:
    parts = name.split("-")
    return [part for part in parts if not part[:1].isdigit()], [part for part in parts if part[:1].isdigit()]
