"""Writes evaluations' reports as Markdown for a pull request, and as one HTML file that needs no server."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from django.contrib.staticfiles import finders
from django.template.loader import render_to_string
from django.utils.safestring import mark_safe

from benchmarks.reports import figures, plots
from benchmarks.reports.evaluation_report import EvaluationReport
from benchmarks.reports.split_tasks import Split
from fullbench.util.text import one_line

PLOT_CAPTION = "Pass rate against cost for each solve. A star marks the frontier: nothing is both better and cheaper."


class Section(NamedTuple):
    """One run's report, with the sentences that lead it."""

    report: EvaluationReport
    conclusion: str
    trade_off: str
    next_step: str
    splits: Sequence[Split] = ()
    # Sentences on what was compared, and on what was left out.
    notes: Sequence[str] = ()

    @classmethod
    def of(cls, report: EvaluationReport, splits: Sequence[Split] = ()) -> "Section":
        return cls(report, report.conclusion, report.answer.trade_off, report.answer.next_step, splits)

    @property
    def letters(self) -> dict[str, str]:
        """The letter of each setup's dot in the plot, by the setup's name."""
        return {dot.line.label: dot.letter for dot in self.report.plot.dots} if self.report.plot else {}


def write_markdown(title: str, sections: Sequence[Section], note: str = "") -> str:
    blocks = [f"## {_escape(title)}", _escape(note), *(block for section in sections for block in _blocks(section))]
    return "\n\n".join(filter(None, blocks)) + "\n"


def write_html(title: str, sections: Sequence[Section], note: str = "") -> str:
    stylesheet = Path(str(finders.find("fullbench/site.css"))).read_text(encoding="utf-8")
    context = {"title": title, "sections": sections, "note": note, "stylesheet": mark_safe(stylesheet)}
    return render_to_string("evaluations/report_file.html", context)


def _blocks(section: Section) -> Iterator[str]:
    report = section.report
    yield f"**{_escape(section.conclusion)}** {_escape(section.trade_off)}".strip()
    yield section.next_step and f"**Next:** {_escape(section.next_step)}"
    yield "\n".join(f"- {_escape(note)}" for note in section.notes)
    if report.plot:
        yield "\n".join(["```text", *plots.draw_as_text(report.plot), "```"])
        yield PLOT_CAPTION
    rows = [["", "Setup", "Score", "95% interval", "Passed", "Per solve", "Time"], ["---"] * 7]
    for line in report.lines:
        rows.append(
            [section.letters.get(line.label, ""), _escape(line.label), *map(_escape, figures.result_cells(line))]
        )
    yield "\n".join(f"| {' | '.join(row)} |" for row in rows)
    details = [
        f"- **{_escape(line.label)}**: {_escape(' '.join([*(f'{remark}.' for remark in line.remarks), *line.conduct]))}"
        for line in report.lines
        if line.remarks or line.conduct
    ]
    details += [f"- {_escape(str(match))}" for match in report.matches]
    if details:
        yield "\n".join(["<details><summary>What each setup did</summary>", "", *details, "", "</details>"])
    yield _escape(f"{report.cost_summary} {figures.DEMO_NOTICE if report.record.demo else ''}")


def _escape(text: str) -> str:
    """Returns text that Markdown shows as it is, and in which a forge finds no mention, link or formula."""
    escaped = re.sub(r"[\\`*_\[\]<>|&~$]", lambda match: f"\\{match[0]}", one_line(text))
    # A word joiner is invisible, and keeps a forge from reading @name, #1 or an address.
    return re.sub(r"[@#]|:(?=//)|www(?=\.)", lambda match: f"{match[0]}\u2060", escaped)
