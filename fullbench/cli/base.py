"""The base class of every command: --json, exit statuses, and errors as a sentence with a next step."""

import argparse
import logging
import os
import re
import signal
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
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

# The object that a command prints with --json.
JsonFields = dict[str, Any]

_DJANGO_OPTIONS = {
    "--version",
    "--verbosity",
    "--settings",
    "--pythonpath",
    "--traceback",
    "--no-color",
    "--force-color",
}

_JSON_HELP = "print one JSON object, and nothing else"


class Command(BaseCommand):
    """A `fullbench` command. A subclass defines `act`, and may raise a `Refusal` from anywhere within it."""

    requires_system_checks = []
    suppressed_base_arguments = _DJANGO_OPTIONS
    # If true, the data folder and the database are created or upgraded before `act` is called.
    needs_database = True
    # A service runs until a signal stops it, which is no error. All that it prints follows the log's format.
    is_service = False
    # `act` may set this to report a failure while still printing its result.
    exit_status = 0
    # The exit status after a refusal, unless that is of wrong usage.
    refusal_status = 1
    terminal: Terminal

    def act(self, **options: Any) -> JsonFields | None:
        """Does the command's work, prints through `self.terminal`, and returns the fields for --json."""
        raise NotImplementedError

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> CommandParser:
        parser = super().create_parser(prog_name, subcommand, allow_abbrev=False, **kwargs)
        # Django has no hook for choosing the parser's class.
        parser.__class__ = _Parser
        parser.add_argument("--json", action="store_true", help=_JSON_HELP)
        return parser

    def handle(self, *args: Any, **options: Any) -> None:
        self.terminal = Terminal(as_json=options["json"])
        if settings.LOG_FORMAT == "text":
            notices.logger.handlers = [_NoticeHandler(self.terminal)]
            notices.logger.propagate = False
        elif self.is_service:
            logs.capture_stderr()
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            self._act_and_print_result(options)
        except KeyboardInterrupt:
            if not self.is_service:
                self._report(Refusal(Code.INTERRUPTED, "Stopped.", "Run the command again to go on from here."), 130)
        except BrokenPipeError:
            # Python flushes stdout as it exits, which would fail again.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except Exception as error:
            if options["traceback"]:
                raise
            self._report(_as_refusal(error), self.refusal_status)
        finally:
            notices.logger.handlers = []
            notices.logger.propagate = True
        if self.exit_status:
            connections.close_all()
            sys.exit(self.exit_status)

    def _act_and_print_result(self, options: dict[str, Any]) -> None:
        if self.needs_database:
            install.install()
        with caches.pin_entries():
            fields = self.act(**options)
        if fields is not None:
            self.terminal.result(fields)

    def _report(self, refusal: Refusal, exit_status: int) -> None:
        self.terminal.refusal(refusal, in_log=self.is_service and settings.LOG_FORMAT == "json")
        self.exit_status = 2 if refusal.code == Code.USAGE else exit_status


def add_actions(parser: CommandParser, helps: Mapping[str, str]) -> dict[str, argparse.ArgumentParser]:
    """Gives a command actions, as in `fullbench suite create`, and returns each one's parser by its name."""
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True, parser_class=_ActionParser)
    parsers: dict[str, argparse.ArgumentParser] = {}
    for name, text in helps.items():
        parsers[name] = actions.add_parser(name, help=text, description=text, allow_abbrev=False)
        # Without SUPPRESS, this would undo a --json that comes before the action.
        parsers[name].add_argument("--json", action="store_true", default=argparse.SUPPRESS, help=_JSON_HELP)
    return parsers


def whole_number(low: int, high: int) -> Callable[[str], int]:
    """Returns an argparse type for a whole number from `low` to `high`."""

    def parse(text: str) -> int:
        with suppress(ValueError):
            if low <= int(text) <= high:
                return int(text)
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from {low} to {high:,}")

    return parse


def _as_refusal(error: Exception) -> Refusal:
    """Converts any exception from a command into a refusal with a next step.

    An unexpected exception is reported as a bug, and its traceback is saved to errors.log.
    """
    if isinstance(error, Refusal):
        return error
    if isinstance(error, ImproperlyConfigured):
        return env_vars.as_refusal(error)
    if isinstance(error, Fault):
        return Refusal(Code.INFRA_ERROR, str(error), NextStep("Try again, or check this machine.", "fullbench doctor"))
    if database_problem := sqlite_file.explain(error):
        return database_problem
    if isinstance(error, OperationalError):
        details = one_line(str(error))
        if file := sqlite_file.path():
            return Refusal(Code.DATABASE_ERROR, f"The database {file} failed: {details}", RUN_DOCTOR)
        return Refusal(Code.DATABASE_ERROR, f"The database failed: {details}", "Check DATABASE_URL.")
    if isinstance(error, OSError) and error.strerror:
        prefix = f"{error.filename}: " if error.filename else ""
        return Refusal(Code.SYSTEM_ERROR, f"{prefix}{error.strerror}.", RUN_DOCTOR)
    step = "Run the command again with --traceback to see where."
    with suppress(OSError):
        step = f"The details are in {logs.save_traceback(error)}."
    return Refusal(Code.INTERNAL_ERROR, f"Fullbench has a bug: {type(error).__name__}: {error}", step)


class _Parser(CommandParser):
    """An argument parser that reports wrong usage briefly, as JSON if asked, and never repeats an API key."""

    wants_json = False

    def parse_args(self, args: Sequence[str] | None = None, namespace: Any = None) -> Any:  # type: ignore[override]
        self.wants_json = "--json" in (args or ())
        return super().parse_args(args, namespace)

    def error(self, message: str) -> NoReturn:
        message = re.sub(r"\bsk-[\w-]{12,}", "[a key, which is read only from standard input]", message)
        step = f"See `{self.prog} --help`."
        if self.wants_json:
            Terminal(as_json=True).result({"error": {"code": Code.USAGE, "message": message, "next": step}})
        self.exit(2, f"{self.prog}: {message}\n{step}\n")


class _ActionParser(_Parser):
    """The parser of one of a command's actions, whose positional arguments may come after its options."""

    _is_parsing = False

    def parse_known_args(self, args: Sequence[str] | None = None, namespace: Any = None) -> Any:  # type: ignore[override]
        if self._is_parsing:
            return super().parse_known_args(args, namespace)
        self._is_parsing = True
        self.wants_json = "--json" in sys.argv
        return self.parse_known_intermixed_args(args, namespace)


class _NoticeHandler(logging.Handler):
    """A log handler that prints the messages of `fullbench.util.notices` on the terminal."""

    def __init__(self, terminal: Terminal) -> None:
        super().__init__()
        self._terminal = terminal

    def emit(self, record: logging.LogRecord) -> None:
        self._terminal.note(record.getMessage())
