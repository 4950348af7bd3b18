"""Tells whoever is waiting why something takes a while, or what they will have to mend."""

import logging

logger = logging.getLogger("fullbench.notices")


def notice(message: str) -> None:
    logger.info(message)


def warn(message: str) -> None:
    logger.warning(message)
