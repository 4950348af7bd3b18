"""How often the leak check flags specs that paste a commit's hunks, and specs that only name its new symbols.

    .venv/bin/python -m tests.perf.leak_check REPO [--since DATE] [--sample N] [--show]

Set FULLBENCH_DATA_DIR to a folder of its own, or to the one that funnel.py used.
"""

import argparse
import os
import re
from collections import Counter

import django

from tests.perf.funnel import evenly_spaced, mine

DECLARED = re.compile(r"^\s*(?:export\s+)?(?:async\s+)?(?:def|class|function|interface|type|const)\s+([\w$]+)")
# A signature, a line of one, or a line with one word at most.
ALLOWED = re.compile(
    r"((export|async|const)\s+)*(def|class|function|interface)\b.*|\) *->.*|\w+\??: .*[^,]|\W*[\w.]*\W*"
)
FORMS = ("```\n{}\n```", "{}")


def added_hunks(mirror, commit):
    """Returns the added lines of each hunk of the code files, as `git diff` divides them."""
    diff = mirror.diff(commit.parent, commit.sha, *commit.code_files).decode(errors="replace")
    for hunk in re.split(r"(?m)^@@ -.*\n", re.sub(r"(?m)^\+\+\+ .*\n", "", diff))[1:]:
        if (added := "\n".join(line[1:] for line in hunk.split("\n") if line.startswith("+"))).strip():
            yield added


def gives_nothing_away(hunk, parent):
    """Returns whether a hunk has only what a spec may hold: names, signatures and lines of the parent."""
    return all(line in parent or ALLOWED.fullmatch(line) for line in map(str.strip, hunk.split("\n")))


def measure(name, shas, show):
    from benchmarks.models import Benchmark
    from benchmarks.tasks import upstream
    from benchmarks.tasks.specs import leaks, statement_text
    from sandboxes.recipes import get_recipe

    source = Benchmark.objects.get(name=name).source
    tally = Counter()
    for commit in source.commits.filter(sha__in=shas):
        with upstream.open_commit(source, commit) as (mirror, project):
            sides = (project.before, project.after, commit.code_files, commit.test_files)
            secrets = leaks.Solution(commit.sha, source.repository, commit.subject, *sides)
            notes = get_recipe(source.recipe).interface_notes(project, commit.code_files, commit.test_files)
            hunks = list(added_hunks(mirror, commit))
            names = {found[1] for hunk in hunks for line in hunk.split("\n") if (found := DECLARED.match(line))}
            listed = ", ".join(f"`{each}`" for each in sorted(names))
            parent = b"".join(project.before.get(path, b"") for path in commit.code_files).decode(errors="replace")
            kinds = ["allowed hunks" if gives_nothing_away(hunk, parent) else "pasted hunks" for hunk in hunks]
            specs = [(kinds[at], FORMS[at % 2].format(hunk)) for at, hunk in enumerate(hunks)]
            specs += (
                [("names only", statement_text.add_interface_notes(f"Add {listed}.", notes))] if names or notes else []
            )
            for kind, text in specs:
                flagged = bool(
                    leaks.find_leaks(f"Do this.\n\n{text}", secrets, statement_text.interface_note_lines(notes))
                )
                tally[kind] += 1
                tally[kind, "flagged"] += flagged
                if show and flagged != (kind == "pasted hunks") and kind != "allowed hunks":
                    print(f"--- {commit}, {kind}, {'flagged' if flagged else 'passed'}\n{text[:400]}")
    for kind in ("pasted hunks", "allowed hunks", "names only"):
        print(f"{name}, {kind}: {tally[kind, 'flagged']} flagged of {tally[kind]}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("repository")
    parser.add_argument("--since", default="2025-01-01")
    parser.add_argument("--sample", type=int, default=20)
    parser.add_argument("--show", action="store_true", help="print each hunk that passes, and each list that does not")
    options = parser.parse_args()
    name, eligible = mine(options.repository, options.since)
    os.environ["DJANGO_SETTINGS_MODULE"] = "fullbench.settings"
    django.setup()
    measure(name, evenly_spaced(eligible, options.sample), options.show)
