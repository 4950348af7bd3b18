"""How the time to check a text grows with its length, on texts made to be the worst.

    .venv/bin/python -m tests.perf.long_texts

Each figure is the largest ratio between the time for a text and the time for one a quarter as long. Linear is 4, and
quadratic 16.
"""

import os
import sys
import time

import django

LENGTH = 49_500
MOST_RATIO = 9
# Shorter times are mostly noise.
LEAST_SECONDS = 0.02
PIECES = [
    *"!.-/`*_[(<\"'\\@#> \n",
    *("a", "a-", "a ", "!a", "#1 ", "(#1", "gh-1-a/b#1 ", "https://", "(https://a", "<!--", "/*", "${", '"""', "```"),
    *(
        "sk-",
        "-----BEGIN ",
        "Error",
        "\x1b[",
        "by @a ",
        "a@",
        "[a](",
        "![a](b)",
        "**a ",
        "> \n",
        "def f()-> ",
        "x = f(1)\n",
    ),
]


def checks():
    from benchmarks.runs.execution import patch_retention
    from benchmarks.tasks.specs import leaks, statement_text
    from fullbench.util import text as texts
    from mining.forges import linked_issues
    from publishing.templatetags import public
    from sandboxes.gateway import streams

    def secrets(path="calc.py", before="x = 1\n", after="x = f(1)\n"):
        files = ({path: before.encode()}, {path: after.encode()})
        return leaks.Solution("ab" * 20, "https://github.com/acme/calc", "Mend (#1)", *files, [path], [])

    def save_a_spec(text):
        text = statement_text.normalize_whitespace(texts.sanitize(text))
        return leaks.find_leaks(text, secrets()), statement_text.is_thin(text)

    def change_every_other_line(text):
        lines = [f"x{number} = f({number})" for number in range(len(text) // 8)]
        after = [f"{line} + 1" if number % 2 else line for number, line in enumerate(lines)]
        return leaks.find_leaks("Mend it.", secrets(before="\n".join(lines), after="\n".join(after)))

    def read_a_stream(text):
        content = text.encode() * 40
        return list(
            streams.parse_events("text/event-stream", (content[at : at + 100] for at in range(0, len(content), 100)))
        )

    return {
        "saving a spec": (save_a_spec, PIECES),
        "a commit message": (statement_text.strip_references, PIECES),
        "an issue": (lambda text: linked_issues.title_and_body({"title": "", "body": text}), PIECES),
        "a Python file of the fix": (lambda text: leaks.find_leaks("Mend it.", secrets(after=text)), PIECES),
        "a JavaScript file of the fix": (
            lambda text: leaks.find_leaks("Mend it.", secrets("a.js", after=text)),
            PIECES,
        ),
        "a C file of the fix": (lambda text: leaks.find_leaks("Mend it.", secrets("a.c", after=text)), PIECES),
        "a fix with many hunks": (change_every_other_line, ["a"]),
        "a log": (texts.likely_cause, PIECES),
        # A page's description has at most 5,000 characters.
        "Markdown": (lambda text: public.markdown(text[: len(text) // 10]), PIECES),
        "a patch's key scan": (lambda text: patch_retention.reason_to_discard(f"+{text}".encode(), []), PIECES),
        "a provider's stream": (read_a_stream, ["a"]),
    }


def seconds(check, piece, length):
    text = piece * (length // len(piece))
    started = time.process_time()
    check(text)
    return time.process_time() - started


def short_and_long(check, piece):
    """Returns both times. A ratio that is too high is measured again, in case the machine was busy."""
    for _ in range(3):
        short = seconds(check, piece, LENGTH // 4)
        long = seconds(check, piece, LENGTH)
        if long <= max(LEAST_SECONDS, MOST_RATIO * short) or long > 5:
            break
    return short, long


def main(wanted):
    too_slow = []
    for name, (check, pieces) in checks().items():
        if wanted and not any(word in name for word in wanted):
            continue
        check("A first call loads what it needs.")
        times = {piece: short_and_long(check, piece) for piece in pieces}
        ratios = {piece: long / short for piece, (short, long) in times.items() if long > LEAST_SECONDS}
        worst = f"at most {max(ratios.values()):.1f} times as long" if ratios else "too quick to compare"
        print(f"{name}: {worst}; the slowest text took {max(long for _, long in times.values()):.2f} s", flush=True)
        too_slow += [f"{name}, on {piece!r}" for piece, ratio in ratios.items() if ratio > MOST_RATIO]
    sys.exit(f"These are not linear: {'; '.join(too_slow)}" if too_slow else 0)


if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    main(sys.argv[1:])
