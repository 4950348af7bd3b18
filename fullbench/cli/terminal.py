"""What a command prints. Everything passes through `clean`, so upstream text cannot steer the terminal."""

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


class _Console(Console):
    def __init__(self, stderr: bool) -> None:
        super().__init__(stderr=stderr, markup=False, emoji=False, highlight=False)
        if not self.is_terminal:
            self.width = 200

    def on_broken_pipe(self) -> None:
        raise BrokenPipeError


class Terminal:
    def __init__(self, as_json: bool) -> None:
        self.as_json = as_json
        # Files are read as UTF-8 whatever the locale, so what is printed must be too, to be given back.
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding="utf-8")
        self._err = _Console(stderr=True)
        # With --json, stdout is kept for the one object.
        self._out = self._err if as_json else _Console(stderr=False)
        self._answered = False

    def say(self, text: str = "", style: str = "") -> None:
        if not self.as_json:
            self.announce(text, style)

    def tell_operator(self, text: str) -> None:
        """For a service, whose every line should be in the log's format."""
        (notice if settings.LOG_FORMAT == "json" else self.say)(text)

    def announce(self, text: str, style: str = "") -> None:
        """Like `say`, for what a person needs to see even beside --json."""
        self._out.print(sanitize(text), style=style, soft_wrap=True)

    def note(self, text: str) -> None:
        self._err.print(sanitize(text), style="dim", soft_wrap=True)

    def next(self, command: str) -> None:
        if command:
            self.say(f"\nNext: {command}", "bold")

    def table(self, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        table = Table(box=None, pad_edge=False, show_header=any(headings))
        for heading in headings:
            table.add_column(heading, overflow="fold")
        for row in rows:
            table.add_row(*(one_line(str(cell)) for cell in row))
        if table.row_count and not self.as_json:
            self._out.print(table)

    def result(self, fields: dict[str, Any]) -> None:
        if self.as_json and not self._answered:
            print(json.dumps(fields, indent=2), flush=True)
        self._answered = True

    def refusal(self, refusal: Refusal, in_log: bool = False) -> None:
        self.result({"error": {"code": refusal.code, "message": refusal.message, "next": refusal.terminal_advice}})
        if in_log:
            logging.getLogger("fullbench").error(refusal.message, extra={"next": refusal.terminal_advice})
            return
        self._err.print(sanitize(refusal.message), style="red", soft_wrap=True)
        if refusal.terminal_advice:
            self._err.print(sanitize(refusal.terminal_advice), soft_wrap=True)

    def confirm(self, question: str) -> None:
        if not sys.stdin.isatty():
            raise Refusal(Code.CONFIRMATION_REQUIRED, "Nothing starts until you confirm.", "Add --yes to confirm.")
        self._err.print(f"{question} [y/N] ", end="")
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise Refusal(Code.DECLINED, "Nothing was started.")

    @contextmanager
    def progress(self, label: str, detail: Callable[[], str] = str) -> Iterator[Callable[[int, int], None]]:
        """A bar on a terminal; elsewhere a line at the start, then one every 15 seconds.

        `detail` is asked what the work is doing just now.
        """
        columns = TextColumn(label), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
        bar = Progress(
            *columns,
            TextColumn("{task.description}", markup=False),
            console=self._err,
            transient=True,
            disable=not self._err.is_terminal,
        )
        task = bar.add_task("", total=None)
        said = float("-inf")

        def show(done: int, total: int) -> None:
            nonlocal said
            doing = one_line(detail())
            bar.update(task, completed=done, total=total if total > 1 else None, description=doing)
            if bar.disable and done < total and time.monotonic() - said > 15:
                said = time.monotonic()
                line = f"{label}: {done:,} of {total:,}" if total > 1 else f"{label}…"
                self.note(f"{line} ({doing})" if doing else line)

        bar.start()
        try:
            yield show
        finally:
            if not bar.disable:
                bar.stop()
