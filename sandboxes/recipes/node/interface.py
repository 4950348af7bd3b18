"""Finds what a change introduces and its tests use, from its words: no parser here reads every dialect."""

import re
from collections.abc import Sequence

from sandboxes.recipes.files import new_lines, text
from sandboxes.recipes.protocol import Project

_WORD = re.compile(r"[A-Za-z_$][\w$]*")
_STRING = re.compile(r"""'((?:[^'\\\n]|\\.)*)'|"((?:[^"\\\n]|\\.)*)"|`((?:[^`\\]|\\.)*)`""")
_COMMENT = re.compile(r"(?m)^\s*(?://|/?\*).*$")
_EXPORTS = re.compile(r"(?:module\.exports\s*=|\bexport)\s*\{([^}]*)\}")
_KEY = re.compile(r"[{,]\s*([A-Za-z_$][\w$]*)\s*:")
_MODIFIERS = r"(?:(?:export|default|declare|public|static|async|readonly|abstract|get|set)\s+)*"
_DECLARATION = re.compile(
    rf"(?m)^\s*{_MODIFIERS}(?P<head>"
    r"(?:function\*?\s+|class\s+|interface\s+|enum\s+|type\s+|(?<=export )const\s+|this\.|exports\.)"
    r"(?P<name>[\w$]+)(?:<[^(\n]*>)?(?:\([^()\n]*\))?|(?P<member>[\w$]+)(?:(?:<[^(\n]*>)?\([^()\n]*\)(?=\s*[{:])|\??(?=:)))"
)


def notes(project: Project, code: Sequence[str], tests: Sequence[str]) -> list[str]:
    written = new_lines(project, tests)
    old = "\n".join(text(project.before, path) for path in code)
    wanted = set(_WORD.findall(_STRING.sub("", written))) - set(_WORD.findall(old))
    found = []
    for path in code:
        added = _COMMENT.sub("", new_lines(project, [path]))
        if path not in project.before and re.search(
            rf"/{re.escape(path.rpartition('/')[2].partition('.')[0])}\b", written
        ):
            found.append(f"`{path}` is a new module")
        for match in _DECLARATION.finditer(added):
            if (match["name"] or match["member"]) in wanted:
                found.append(f"`{path}`: `{match['head']}`")
        code_alone, noted = _STRING.sub("", added), set(_WORD.findall(" ".join(found)))
        exported = _WORD.findall(" ".join(_EXPORTS.findall(code_alone)))
        options = set(_WORD.findall(code_alone)).intersection(_KEY.findall(_STRING.sub("", written)))
        for kind, names in (("exports", exported), ("reads the option", sorted(options - set(exported)))):
            found += [f"`{path}` {kind} `{name}`" for name in names if name in wanted - noted]
        for match in _STRING.finditer(added):
            string = re.sub(r"\$\{[^}]*\}", "{}", match[0][1:-1]).strip()
            pieces = [
                piece.strip() for piece in string.split("{}") if len(piece.strip()) >= (8 if "{}" in string else 4)
            ]
            if (
                len(string) <= 300
                and "\n" not in string
                and any(each in written and each not in old for each in pieces)
            ):
                found.append(f"`{path}` uses the text `{string}`")
    return list(dict.fromkeys(found))
