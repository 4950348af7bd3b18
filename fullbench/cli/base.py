"""What every command shares: --json, exit statuses, and errors as a sentence with a next step."""

import argparse
import logging
import os
import re
import signal
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NoReturn

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management.base import BaseCommand, CommandParser
from django.db import OperationalError, connections

from fullbench.cli.terminal import Terminal
from fullbench.error_codes import Code
from fullbench.errors import RUN_DOCTOR, Fault, NextStep, Refusal
from fullbench.host import caches, sqlite_file
from fullbench.operations import install
from fullbench.util import env_vars, logs, notices
from fullbench.util.text import one_line

JsonFields = dict[str, Any]

_DJANGO_OPTIONS = "--version --verbosity --settings --pythonpath --traceback --no-color --force-color"


class _Parser(CommandParser):
    wants_json = False

    def parse_args(self, args: Sequence[str] | None = None, namespace: Any = None) -> Any:  # type: ignore[override]
        self.wants_json = "--json" in (args or ())
        return super().parse_args(args, namespace)

    def error(self, message: str) -> NoReturn:
        message = re.sub(r"\bsk-[\w-]{12,}", "[a key, which is read only from standard input]", message)
        step = f"See `{self.prog} --help`."
        if self.wants_json:
            Terminal(as_json=True).result({"error": {"code": "usage", "message": message, "next": step}})
        self.exit(2, f"{self.prog}: {message}\n{step}\n")


class Command(BaseCommand):
    """Subclasses define `act`, which tells people through `self.terminal` and returns the --json fields."""

    requires_system_checks = []
    suppressed_base_arguments = set(_DJANGO_OPTIONS.split())
    needs_database = True
    # A signal is a service's usual end, and all that it says belongs in the log.
    is_service = False
    exit_status = 0
    terminal: Terminal

    def act(self, **options: Any) -> JsonFields | None:
        raise NotImplementedError

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> CommandParser:
        parser = super().create_parser(prog_name, subcommand, allow_abbrev=False, **kwargs)
        parser.__class__ = _Parser
        parser.add_argument("--json", action="store_true", help="print one JSON object, and nothing else")
        return parser

    def handle(self, *args: Any, **options: Any) -> None:
        self.terminal = Terminal(as_json=options["json"])
        if settings.LOG_FORMAT == "text":
            notices.logger.handlers, notices.logger.propagate = [_Notices(self.terminal)], False
        elif self.is_service:
            logs.gather_strays()
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            if self.needs_database:
                install.install()
            with caches.in_use():
                fields = self.act(**options)
            if fields is not None:
                self.terminal.result(fields)
        except KeyboardInterrupt:
            if not self.is_service:
                self._end(Refusal(Code.INTERRUPTED, "Stopped.", "Run the command again to go on from here."), 130)
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except Exception as error:
            if options["traceback"]:
                raise
            self._end(_as_refusal(error), 1)
        finally:
            notices.logger.handlers, notices.logger.propagate = [], True
        if self.exit_status:
            connections.close_all()
            sys.exit(self.exit_status)

    def _end(self, refusal: Refusal, status: int) -> None:
        self.terminal.refusal(refusal, in_log=self.is_service and settings.LOG_FORMAT == "json")
        self.exit_status = 2 if refusal.code == Code.USAGE else status


def whole_number(low: int, high: int) -> Any:
    def parse(text: str) -> int:
        with suppress(ValueError):
            if low <= int(text) <= high:
                return int(text)
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from {low} to {high:,}")

    return parse


def _as_refusal(error: Exception) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, ImproperlyConfigured):
        return env_vars.as_refusal(error)
    if isinstance(error, Fault):
        return Refusal(Code.INFRA_ERROR, str(error), NextStep("Try again, or check this machine.", "fullbench doctor"))
    if explained := sqlite_file.explain(error):
        return explained
    if isinstance(error, OperationalError):
        if file := sqlite_file.path():
            message = f"The database {file} failed: {one_line(str(error))}"
            return Refusal(Code.DATABASE_ERROR, message, RUN_DOCTOR)
        return Refusal(Code.DATABASE_ERROR, f"The database failed: {one_line(str(error))}", "Check DATABASE_URL.")
    if isinstance(error, OSError) and error.strerror:
        place = f"{error.filename}: " if error.filename else ""
        return Refusal(Code.SYSTEM_ERROR, f"{place}{error.strerror}.", RUN_DOCTOR)
    step = "Run the command again with --traceback to see where."
    with suppress(OSError):
        step = f"The details are in {logs.keep_traceback(error)}."
    return Refusal(Code.INTERNAL_ERROR, f"Fullbench has a bug: {type(error).__name__}: {error}", step)


class _Notices(logging.Handler):
    def __init__(self, terminal: Terminal) -> None:
        super().__init__()
        self._terminal = terminal

    def emit(self, record: logging.LogRecord) -> None:
        self._terminal.note(record.getMessage())
