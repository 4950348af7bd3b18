"""Messages from deep inside an action to the person who waits for it.

A command prints them on the terminal, and a service logs them.
"""

import logging

logger = logging.getLogger("fullbench.notices")


def notice(message: str) -> None:
    """Tells the person who waits for an action what is happening, such as why a step takes a while.

    A command prints the message on stderr, and a service logs it.
    """
    logger.info(message)


def warn(message: str) -> None:
    """Tells the person who waits for an action of a problem that does not stop it, but that they may have to fix.

    A command prints the message on stderr, and a service logs it as a warning.
    """
    logger.warning(message)
