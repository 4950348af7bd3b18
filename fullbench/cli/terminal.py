"""Prints a command's output. All of it is sanitized, so that text from a repository cannot control the terminal."""

import io
import json
import logging
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from django.conf import settings
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.table import Table

from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.util.notices import notice
from fullbench.util.text import one_line, sanitize

_PROGRESS_LINE_SECONDS = 15


class _Console(Console):
    def __init__(self, stderr: bool) -> None:
        super().__init__(stderr=stderr, markup=False, emoji=False, highlight=False)
        if not self.is_terminal:
            self.width = 200

    def on_broken_pipe(self) -> None:
        raise BrokenPipeError


class Terminal:
    """A command's output and prompts. With --json, stdout holds one JSON object and nothing else."""

    def __init__(self, as_json: bool) -> None:
        self.as_json = as_json
        # Files are read as UTF-8 whatever the locale, so output must be UTF-8 too if it is to be read back.
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding="utf-8")
        self._err = _Console(stderr=True)
        self._out = self._err if as_json else _Console(stderr=False)
        self._has_result = False

    def say(self, text: str = "", style: str = "") -> None:
        """Prints a line of the result for people. With --json it prints nothing."""
        if not self.as_json:
            self.announce(text, style)

    def announce(self, text: str, style: str = "") -> None:
        """Prints a line that a person must always see: on stderr with --json, and otherwise on stdout."""
        self._out.print(sanitize(text), style=style, soft_wrap=True)

    def note(self, text: str) -> None:
        """Prints a dim remark on stderr, where it stays out of piped output."""
        self._err.print(sanitize(text), style="dim", soft_wrap=True)

    def say_or_log(self, text: str) -> None:
        """Prints a line from a long-running service, or logs the line if the log format is JSON.

        This keeps plain text out of a JSON log. With --json and a text log format, nothing is printed.
        """
        if settings.LOG_FORMAT == "json":
            notice(text)
        else:
            self.say(text)

    def next(self, command: str) -> None:
        """Prints "Next:" and the command that the person should run. It is silent with --json or an empty `command`."""
        if command:
            self.say(f"\nNext: {command}", "bold")

    def table(self, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        """Prints a table. With no rows, or with --json, it prints nothing."""
        table = Table(box=None, pad_edge=False, show_header=any(headings))
        for heading in headings:
            table.add_column(heading, overflow="fold")
        for row in rows:
            table.add_row(*(one_line(str(cell)) for cell in row))
        if table.row_count and not self.as_json:
            self._out.print(table)

    def result(self, fields: dict[str, Any]) -> None:
        """Prints `fields` on stdout as the command's JSON result, if --json was given. Later calls print nothing."""
        if self.as_json and not self._has_result:
            print(json.dumps(fields, indent=2), flush=True)
        self._has_result = True

    def refusal(self, refusal: Refusal, in_log: bool = False) -> None:
        """Prints a refusal and its next steps on stderr, or logs them if `in_log` is set.

        With `--json`, also prints the refusal on stdout as the command's result.
        """
        self.result({"error": {"code": refusal.code, "message": refusal.message, "next": refusal.terminal_advice}})
        if in_log:
            logging.getLogger("fullbench").error(refusal.message, extra={"next": refusal.terminal_advice})
            return
        self._err.print(sanitize(refusal.message), style="red", soft_wrap=True)
        if refusal.terminal_advice:
            self._err.print(sanitize(refusal.terminal_advice), soft_wrap=True)

    def confirm(self, question: str) -> None:
        """Asks a yes-or-no question, and refuses unless the answer is yes. With no terminal to ask at, it refuses."""
        if not sys.stdin.isatty():
            raise Refusal(Code.CONFIRMATION_REQUIRED, "Nothing starts until you confirm.", "Add --yes to confirm.")
        self._err.print(f"{question} [y/N] ", end="")
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise Refusal(Code.DECLINED, "Nothing was started.")

    @contextmanager
    def progress(self, label: str, detail: Callable[[], str] = str) -> Iterator[Callable[[int, int], None]]:
        """Yields a function that takes the number of items done and the total, and shows that progress on stderr.

        A terminal gets a progress bar, and any other output gets a line every 15 seconds. `detail` returns a
        description of the current activity, which is shown beside the numbers.
        """
        bar = Progress(
            TextColumn(label),
            BarColumn(),
            MofNCompleteColumn(),
            TimeRemainingColumn(),
            TextColumn("{task.description}", markup=False),
            console=self._err,
            transient=True,
            disable=not self._err.is_terminal,
        )
        task = bar.add_task("", total=None)
        last_line_at = float("-inf")

        def show(done: int, total: int) -> None:
            nonlocal last_line_at
            activity = one_line(detail())
            bar.update(task, completed=done, total=total if total > 1 else None, description=activity)
            if bar.disable and done < total and time.monotonic() - last_line_at > _PROGRESS_LINE_SECONDS:
                last_line_at = time.monotonic()
                line = f"{label}: {done:,} of {total:,}" if total > 1 else f"{label}…"
                self.note(f"{line} ({activity})" if activity else line)

        bar.start()
        try:
            yield show
        finally:
            if not bar.disable:
                bar.stop()
