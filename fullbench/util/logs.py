"""Events for the operator's logs, each with its own fields."""

import io
import logging
import sys
import traceback
from pathlib import Path

from django.conf import settings

_events = logging.getLogger("fullbench.events")
_ERRORS_LOG_BYTES = 2**20


def event(name: str, **fields: object) -> None:
    _events.info(name, extra=fields)


def keep_traceback(error: BaseException) -> Path:
    """Adds the error's details to errors.log, and returns that file. A full one becomes errors.log.1."""
    path = Path(settings.DATA_DIR) / "errors.log"
    if path.exists() and path.stat().st_size >= _ERRORS_LOG_BYTES:
        path.replace(f"{path}.1")
    with path.open("a", encoding="utf-8", errors="backslashreplace") as log:
        traceback.print_exception(error, file=log)
    return path


class WithoutRequests(logging.Filter):
    """Django adds the request to its records, and a query may hold a token."""

    def filter(self, record: logging.LogRecord) -> bool:
        record.__dict__.pop("request", None)
        return True


class _Strays(io.TextIOBase):
    def write(self, text: str) -> int:
        if text.strip():
            logging.getLogger("stderr").warning(text.rstrip())
        return len(text)

    def fileno(self) -> int:
        return 2


def gather_strays() -> None:
    """Keeps JSON logs readable when a library writes to stderr, as Python does for a thread or a fork that dies."""
    if settings.LOG_FORMAT == "json":
        # A handler that fails would complain to stderr, and so to itself.
        logging.raiseExceptions = False
        sys.stderr = _Strays()
