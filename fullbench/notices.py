"""Tells whoever is waiting why something takes a while."""

import logging

logger = logging.getLogger("fullbench.notices")


def notice(message: str) -> None:
    logger.info(message)
