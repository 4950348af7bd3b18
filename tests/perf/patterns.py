"""Whether any of the product's regular expressions takes more than linear time, on a text made to be its worst.

    .venv/bin/python -m tests.perf.patterns [PART_OF_A_PATH...]

From each pattern's own parts it makes texts that repeat one piece, and compares the time for a text with the time for
one that is four times as long. Linear is a ratio of 4, and quadratic 16. A pattern that is put together inside a
function is not seen.
"""

import ast
import importlib
import itertools
import os
import re
import signal
import sys
import time
from pathlib import Path
from re import _parser

import django

APPS = ["benchmarks", "fullbench", "mining", "moderation", "publishing", "sandboxes"]
LENGTH = 3000
MOST_RATIO = 10
MOST_SECONDS = 1
# Shorter times are mostly noise.
LEAST_SECONDS = 0.002
CATEGORIES = {"CATEGORY_DIGIT": ["1"], "CATEGORY_SPACE": [" ", "\n"]}
ENDINGS = ["\x01", "\x01\né"]


def patterns_in(path):
    """Yields each pattern that a module names or writes out, with its line and the method that it is used by."""
    source = path.read_text()
    if not re.search(r"(?m)^import re$", source):
        return
    # A runner is source for the sandboxes, and is not to be imported here.
    is_for_sandboxes = path.name == "runner.py"
    names = {"re": re} if is_for_sandboxes else vars(importlib.import_module(".".join(path.with_suffix("").parts)))
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Call) and re.fullmatch(r"re\.(?!escape|compile)\w+", ast.unparse(node.func)):
            flags = [each for each in (*node.args[1:], *(k.value for k in node.keywords)) if is_flag(each)]
            try:
                yield (
                    node.lineno,
                    re.compile(*(eval(ast.unparse(each), dict(names)) for each in (node.args[0], *flags))),
                    node.func.attr,
                )
            except NameError:
                continue
    for name, value in names.items():
        if defined := re.search(rf"(?m)^{re.escape(name)}\b", source):
            used_by = set(re.findall(rf"\b{name}\.(\w+)", source))
            method = min(used_by) if used_by and used_by <= {"match", "fullmatch"} else "search"
            for each in value if isinstance(value, list | tuple) else [value]:
                if isinstance(each, re.Pattern):
                    yield source.count("\n", 0, defined.start()) + 1, each, method


def is_flag(node):
    return bool(re.fullmatch(r"re\.[A-Z]+( \| re\.[A-Z]+)*", ast.unparse(node)))


def pieces_and_examples(parts):
    """Returns pairs of a text's start and a piece to repeat after it, and a few texts that the parts match."""
    pairs = []
    texts = [""]
    for kind, argument in parts:
        inner, examples = of_one_part(str(kind), argument)
        pairs += [(texts[0] + start, piece) for start, piece in inner]
        texts = [*(texts[0] + each for each in examples), *(text + examples[0] for text in texts[1:])][:12]
        pairs += [("", text + gap) for text in texts[: 1 if str(kind) == "LITERAL" else 6] for gap in ("", " ") if text]
    return pairs, texts


def of_one_part(kind, argument):
    if kind == "LITERAL":
        return [], [chr(argument)]
    if kind in ("NOT_LITERAL", "ANY") or (kind == "IN" and str(argument[0][0]) == "NEGATE"):
        return [], ["a", " ", "!"]
    if kind == "IN":
        return [], [each for member in argument for each in of_one_part(str(member[0]), member[1])[1]]
    if kind == "RANGE":
        return [], [chr(argument[0])]
    if kind == "CATEGORY":
        return [], CATEGORIES.get(str(argument), ["a"])
    if kind in ("SUBPATTERN", "ATOMIC_GROUP"):
        return pieces_and_examples(argument[3] if kind == "SUBPATTERN" else argument)
    if kind == "BRANCH":
        branches = [pieces_and_examples(each) for each in argument[1]]
        return [pair for pairs, _ in branches for pair in pairs], [texts[0] for _, texts in branches]
    if kind.endswith("_REPEAT"):
        pairs, texts = pieces_and_examples(argument[2])
        repeated = [*texts, *map("".join, itertools.permutations(texts[:3], 2))] if argument[1] > 1 else []
        return [*pairs, *(("", text) for text in repeated if text)], [text * max(argument[0], 1) for text in texts]
    return pieces_and_examples(argument[1])[0] if kind in ("ASSERT", "ASSERT_NOT") else [], [""]


def seconds(pattern, method, text):
    text = text.encode("latin-1", "replace") if isinstance(pattern.pattern, bytes) else text
    started = time.process_time()
    signal.setitimer(signal.ITIMER_VIRTUAL, MOST_SECONDS)
    try:
        getattr(pattern, method if method in ("match", "fullmatch") else "findall")(text)
    except TimeoutError:
        return float("inf")
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    return time.process_time() - started


def too_slow(pattern, method):
    """Returns a description of a text on which the pattern is not linear, if one is found."""
    pairs = {
        *pieces_and_examples(_parser.parse(pattern.pattern, pattern.flags))[0],
        *(("", each) for each in " \n\ta1.-!/"),
    }
    shortest = sorted(pairs, key=lambda pair: (len("".join(pair)), pair))[:400]
    for (start, piece), ending in itertools.product(shortest, ENDINGS):
        texts = [start + piece * (length // len(piece)) + ending for length in (LENGTH, 4 * LENGTH)]
        if seconds(pattern, method, texts[0]) < LEAST_SECONDS:
            continue
        # The processor's clock ticks coarsely, so a second measurement of the shorter text may be zero.
        ratios = (
            seconds(pattern, method, texts[1]) / max(seconds(pattern, method, texts[0]), LEAST_SECONDS)
            for _ in range(3)
        )
        # A ratio that is too high is measured again, in case the machine was busy.
        if not any(ratio <= MOST_RATIO for ratio in ratios):
            return f"{start!r} and then {piece!r} over and over"
    return ""


def time_out(*_):
    raise TimeoutError


def main(wanted):
    signal.signal(signal.SIGVTALRM, time_out)
    paths = [path for app in APPS for path in sorted(Path(app).rglob("*.py")) if "migrations" not in path.parts]
    found = 0
    slow = 0
    for path in (path for path in paths if not wanted or any(part in str(path) for part in wanted)):
        for line, pattern, method in patterns_in(path):
            found += 1
            if text := too_slow(pattern, method):
                slow += 1
                print(f"{path}:{line} is not linear on {text}: {pattern.pattern!r:.200}", flush=True)
    print(f"{slow} of {found} patterns take more than linear time.")
    sys.exit(bool(slow))


if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    main(sys.argv[1:])
