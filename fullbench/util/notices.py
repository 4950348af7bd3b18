"""Messages from deep inside an action to the person who waits for it.

A command prints them on the terminal, and a service logs them.
"""

import logging

logger = logging.getLogger("fullbench.notices")


def notice(message: str) -> None:
    """Tells the person what is happening, such as why a step takes a while."""
    logger.info(message)


def warn(message: str) -> None:
    """Tells the person of a problem that does not stop the action, and that they may have to fix."""
    logger.warning(message)
