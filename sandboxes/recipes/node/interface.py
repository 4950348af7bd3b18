"""Finds what a change introduces and its tests use, from its words: no parser here reads every dialect."""

import re
from collections.abc import Iterator, Mapping, Sequence

from sandboxes.recipes.node import layout
from sandboxes.recipes.project_files import dict_at, new_lines, read_text
from sandboxes.recipes.protocol import Project

_WORD = re.compile(r"[A-Za-z_$][\w$]*")
_STRING = re.compile(r"""'((?:[^'\\\n]|\\.)*)'|"((?:[^"\\\n]|\\.)*)"|`((?:[^`\\]|\\.)*)`""")
_COMMENT = re.compile(r"(?m)^[ \t]*(?://|/?\*).*$")
_EXPORTS = re.compile(r"(?:module\.exports\s*=|\bexport)\s*\{([^{}]*)\}")
_KEY = re.compile(r"[{,]\s*([A-Za-z_$][\w$]*)\s*:")
_MODIFIERS = r"(?:(?:export|default|declare|public|static|async|readonly|abstract|get|set)\s+)*"
_DECLARATION = re.compile(
    rf"(?m)^[ \t]*{_MODIFIERS}(?P<head>"
    r"(?:function\*?\s+|class\s+|interface\s+|enum\s+|type\s+|(?<=export )const\s+|this\.|exports\.)"
    r"(?P<name>[\w$]+)(?:<[^(\n]{0,300}>)?(?:\([^()\n]*\))?|(?P<member>[\w$]+)(?:(?:<[^(\n]{0,300}>)?\([^()\n]*\)(?=\s*[{:])|\??(?=:)))"
)


def notes(project: Project, code: Sequence[str], tests: Sequence[str]) -> list[str]:
    written = new_lines(project, tests)
    old = "\n".join(read_text(project.before, path) for path in code)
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
            string = re.sub(r"\$\{[^}]{0,300}\}", "{}", match[0][1:-1]).strip()
            pieces = [
                piece.strip() for piece in string.split("{}") if len(piece.strip()) >= (8 if "{}" in string else 4)
            ]
            if (
                len(string) <= 300
                and "\n" not in string
                and any(each in written and each not in old for each in pieces)
            ):
                found.append(f"`{path}` uses the text `{string}`")
    return list(dict.fromkeys([*found, *_new_commands(project, tests)]))


def _new_commands(project: Project, tests: Sequence[str]) -> Iterator[str]:
    """Yields a note for each new `bin` of a package.json that the tests run, by its name, its file or that field."""
    in_tests = "\n".join(read_text(project.after, path) for path in tests)
    for path in layout.all_manifests(project.after):
        before = _commands(project.before, path)
        for name, file in _commands(project.after, path).items():
            clues = "|".join(map(re.escape, (name, file.removeprefix("./"))))
            if name not in before and re.search(rf"(?<![\w-])(?:{clues})(?![\w-])|\.bin\b(?!/)", in_tests):
                yield f"`{name}` is a new command in the `bin` of `{path}`, and runs `{file}`"


def _commands(files: Mapping[str, bytes], path: str) -> dict[str, str]:
    manifest = layout.manifest(files, path)
    if isinstance(manifest.get("bin"), str):
        # A lone file is a command with the package's name, less its scope.
        return {str(manifest.get("name", "")).rpartition("/")[2]: manifest["bin"]}
    return {name: str(file) for name, file in dict_at(manifest, "bin").items()}
