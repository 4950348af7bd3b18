"""The operator's logs: structured events, the file of tracebacks, and keeping JSON logs clean."""

import io
import logging
import sys
import traceback
from pathlib import Path

from django.conf import settings

_events = logging.getLogger("fullbench.events")
_MAX_ERRORS_LOG_BYTES = 2**20


def event(name: str, **fields: object) -> None:
    """Logs an event, such as a request or a finished job. In JSON logs, each of `fields` becomes a separate key."""
    _events.info(name, extra=fields)


def save_traceback(error: BaseException) -> Path:
    """Appends the error's traceback to errors.log in the data folder, and returns that file's path.

    If errors.log has reached its size limit, it is first renamed to errors.log.1.
    """
    path = Path(settings.DATA_DIR) / "errors.log"
    if path.exists() and path.stat().st_size >= _MAX_ERRORS_LOG_BYTES:
        path.replace(f"{path}.1")
    with path.open("a", encoding="utf-8", errors="backslashreplace") as log:
        traceback.print_exception(error, file=log)
    return path


class WithoutRequests(logging.Filter):
    """A logging filter that drops the HTTP request from Django's log records, since its URL may hold a secret token."""

    def filter(self, record: logging.LogRecord) -> bool:
        record.__dict__.pop("request", None)
        return True


class _StderrToLog(io.TextIOBase):
    def write(self, text: str) -> int:
        if text.strip():
            logging.getLogger("stderr").warning(text.rstrip())
        return len(text)

    def fileno(self) -> int:
        return 2


def capture_stderr() -> None:
    """Turns writes to stderr into log records, if the log format is JSON.

    Python prints plain text on stderr when a thread or a forked process dies, which would corrupt a JSON log.
    """
    if settings.LOG_FORMAT == "json":
        # A handler that fails would report that to stderr, and so to itself.
        logging.raiseExceptions = False
        sys.stderr = _StderrToLog()
