"""Turns a commit message or an issue into a task's statement, with no model. It does no I/O."""

import re
from collections.abc import Sequence

from benchmarks.tasks.evidence import Behaviour, Evidence
from benchmarks.tasks.grades import BEHAVIOURS_HEADING

MAX_SPEC_CHARACTERS = 50_000

_NOTES_HEADING = "## Interface notes"
_NOTES_INTRODUCTION = "The solution is expected to use these names and texts."
_BEHAVIOURS_INTRODUCTION = "Hidden tests check the following, and may have cases that are not shown here."

# A search tries a pattern at every place in a text. So each repeat that could run over many such places has a bound,
# and none gives back what it has matched. The time then grows no faster than the text.
_HASH = r"\b(?!\d\d?e\d+\b)(?=[0-9a-f]*[a-f])(?=[0-9a-f]*\d)[0-9a-f]{7,64}\b"
_NUMBER = r"(?:\b[\w.-]{1,100}+/[\w.-]{1,100}+)?#\d{1,6}\b|\b(?:(?:gh|bpo)-|pr[- ]|pull request )\d+|(?<!\w)!\d+"
_REFERENCE = rf"(?:{_NUMBER}|{_HASH}|https?://[^\s<>),]{{1,2000}}+(?![^\s<>),]))"
_REFERENCES = rf"(?>(?:[ \t,]*+(?:(?:and|issue|pr) )?{_REFERENCE}){{1,50}})"
_LEAD = r"(?:fix(?:e[sd])?|clos(?:e[sd]?|ing)|resolve[sd]?|refs?|references?|related(?: to)?|see(?: also)?)"
# Passages that are removed whole.
_REMOVED_PASSAGES = [
    re.compile(pattern, re.IGNORECASE | re.MULTILINE)
    for pattern in (
        r"^[ \t]*(?:change-id|link|git-svn-id|[\w-]*(?:revid|-url|-on|-revision)):.*$",
        r"^[ \t]*\(cherry picked from.*$|^.{0,4}generated with .*$",
        r"^[ \t]*fixes: [0-9a-f]{7,}.*$",
        # What a template for pull requests leaves behind: a comment, or a rule that ends the text.
        r"^[ \t]*<!--[^<>]{0,1000}+(?<=--)>[ \t]*$|(?<=\n\n)-{9}\s{0,9}\Z",
        rf"\A(?:{_NUMBER}):[ \t]+",
        # A line, a bracket or a closing clause that holds nothing but references.
        rf"^[ \t*-]*+{_LEAD}?:?{_REFERENCES}[ \t.]*$",
        rf"[ \t]?[(\[]{_LEAD}?:?{_REFERENCES}[)\]]",
        rf"(?:,|(?<=[.;]))[ \t]+{_LEAD}:?{_REFERENCES}\.?",
        rf"[ \t]{_LEAD}:?{_REFERENCES}$",
        r"[ ,]{0,2}\b(?:thanks(?: to)?|(?:reported |suggested )?by|cc)(?:[ ,]+(?:and )?@[\w-]+\b(?![.(]\w))+",
    )
]
# A reference inside a sentence is replaced, so that the sentence still reads.
_INLINE_REFERENCE = re.compile(
    rf"{_NUMBER}|{_HASH}"
    r"|https?://\S{1,500}/(?:commits?|pulls?|issues|merge_requests|compare|discussions|blob)/[^\s)]{0,2000}\w",
    re.IGNORECASE,
)
_PLACEHOLDER = "[link removed]"
# The parts of a draft that Fullbench wrote, and that say nothing about the change.
_OWN_WORDS = re.compile(
    rf"(?m){re.escape(_PLACEHOLDER)}|{_BEHAVIOURS_INTRODUCTION}"
    r"|^## (?:Changelog entry|Documentation|Expected behaviour)$"
)
_COMMENTED_REFERENCE = re.compile(r"(?m)^( *+)(?://|# |\* |[A-Z][a-z]+ [a-z]+ ).*?(?:/(?:issues|pull)/|#)\d.*$")
# Code is matched so that it can be kept: a decorator or a scoped package is no mention of a person.
_CODE_OR_MENTION = re.compile(
    r"(?P<code>```[\s\S]*?```|`[^`\n]*`)|(?:(?<=\bby )|(?<=\bfrom )|(?<=\b[Aa]s ))@[\w-]+\b(?![.(/-]\w)"
    r"|@[\w-]+(?= (?:said|says|suggest|report|mention|point|note[ds]|found|wrote))"
)
# Words that say nothing about what a change does.
_FILLER_WORDS = """
    a add added an and bug bugs change changes cleanup code comments feedback fix fixed fixes fixup for in issue it
    minor more of review small some test tests the this to typo update updates wip with
    case cases corner edge handle handling improve improved improvements issues problem regression various
"""


def strip_references(message: str) -> str:
    """Returns a commit message or an issue's text without its references to commits, pull requests, issues and people.

    A reference inside a sentence is replaced with "[link removed]" or "a contributor", so that the sentence still
    reads.
    """
    for pattern in _REMOVED_PASSAGES:
        message = pattern.sub("", message)
    message = _CODE_OR_MENTION.sub(lambda match: match["code"] or "a contributor", message)
    return normalize_whitespace(_INLINE_REFERENCE.sub(_PLACEHOLDER, message))


def normalize_whitespace(text: str) -> str:
    """Returns a text with Unix line ends, no trailing spaces, and at most one blank line in a row."""
    return re.sub(r"\n{3,}", "\n\n", "\n".join(line.rstrip() for line in text.splitlines())).strip()


def interface_note_lines(notes: Sequence[str]) -> list[str]:
    """Returns the lines of the section that lists a recipe's interface notes."""
    return [_NOTES_HEADING, _NOTES_INTRODUCTION, *(f"- {note}" for note in notes)]


def add_interface_notes(text: str, notes: Sequence[str]) -> str:
    """Returns a spec's text with a section of interface notes appended.

    If the text already has that section it is returned unchanged, since a person may have edited the section.
    """
    if not notes or _NOTES_HEADING in text:
        return text
    heading, introduction, *items = interface_note_lines(notes)
    return "\n\n".join([text, heading, introduction, "\n".join(items)]).strip()


def finish(text: str, evidence: Evidence) -> str:
    """Returns a draft with what its tests check, and with the notes that `add_demanded_notes` adds."""
    body, heading, notes = text.partition(_NOTES_HEADING)
    items = list(filter(None, map(_describe_behaviour, evidence.behaviours)))
    section = [BEHAVIOURS_HEADING, _BEHAVIOURS_INTRODUCTION, *items] if items else []
    return add_demanded_notes("\n\n".join(filter(None, [body.strip(), *section, heading + notes])), evidence)


def add_demanded_notes(text: str, evidence: Evidence) -> str:
    """Returns a spec with an interface note for each name or wording that the tests need and that it does not give."""
    notes = [demand.note for demand in evidence.demands if not demand.is_given_by(text)]
    if _NOTES_HEADING not in text:
        return add_interface_notes(text, notes)
    return "\n".join([text, *(f"- {note}" for note in notes)])


def fenced(code: str) -> str:
    """Returns code as a block of Markdown, which nothing in the code can end."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`+", code))])
    return f"{fence}\n{code}\n{fence}"


def without_commented_references(code: str) -> str:
    """Returns code with "..." for each line of its comments and docstrings that points to an issue or a change."""
    return _COMMENTED_REFERENCE.sub(r"\1...", code)


def _describe_behaviour(behaviour: Behaviour) -> str:
    title = "; ".join(behaviour.titles) or ("A case" if behaviour.example else "")
    is_in_example = behaviour.description[:30] in " ".join(behaviour.example.split())
    line = f"- {title[:1].upper()}{title[1:]}. {'' if is_in_example else behaviour.description}".strip()
    return "\n\n".join([line, *([fenced(behaviour.example)] if behaviour.example else [])]) if title else ""


def is_thin(text: str) -> bool:
    """Tells whether a statement says too little to act on: under four words, or under two that are not filler."""
    body = _OWN_WORDS.sub("", text.partition(_NOTES_HEADING)[0]).lower()
    # In scripts that are written without spaces, every two characters count as a word.
    pieces = re.findall(r"[\u3040-\u9fff]{1,2}|[^\s\u3040-\u9fff]+", body)
    # A word ends at its last letter or digit, so a piece that is only punctuation is not one.
    words = [word[0] for piece in pieces if (word := re.match(r".*\w", piece))]
    meaningful = {word.strip(":*`") for word in words} - set(_FILLER_WORDS.split())
    return len(words) < 4 or len(meaningful) < 2
