"""Writes the interface notes of a JavaScript or TypeScript commit, by patterns, since no parser reads every dialect."""

import re
from collections.abc import Iterator, Mapping, Sequence

from sandboxes.recipes.node import layout
from sandboxes.recipes.project_files import dict_at, new_lines, read_text
from sandboxes.recipes.protocol import Project

_WORD = re.compile(r"[A-Za-z_$][\w$]*")
_STRING = re.compile(r"""'((?:[^'\\\n]|\\.)*)'|"((?:[^"\\\n]|\\.)*)"|`((?:[^`\\]|\\.)*)`""")
_COMMENT = re.compile(r"(?m)^[ \t]*(?://|/?\*).*$")
_EXPORTS = re.compile(r"(?:module\.exports\s*=|\bexport)\s*\{([^{}]*)\}")
_ASSIGNED_EXPORT = re.compile(r"\bexports\.([\w$]+)\s*=(?!=)")
_KEY = re.compile(r"[{,]\s*([A-Za-z_$][\w$]*)\s*:")
_MODIFIERS = r"(?:(?:export|default|declare|public|static|async|readonly|abstract|get|set)\s+){0,8}"
_DECLARATION = re.compile(
    rf"(?m)^[ \t]*{_MODIFIERS}(?P<head>"
    r"(?:function\*?\s+|class\s+|interface\s+|enum\s+|type\s+|(?<=export )const\s+|this\.|exports\.)"
    r"(?P<name>[\w$]+)(?:<[^(\n]{0,300}>)?(?:\([^()\n]*\))?|(?P<member>[\w$]+)(?:(?:<[^(\n]{0,300}>)?\([^()\n]*\)(?=\s*[{:])|\??(?=:)))"
)
_MAX_TEXT_LENGTH = 300


def write_notes(project: Project, code: Sequence[str], tests: Sequence[str]) -> list[str]:
    """Returns a JavaScript or TypeScript commit's interface notes, as lines of Markdown.

    There is a note for each module, name, option, string and command that the `code` files add and the `tests` use.
    """
    new_test_code = new_lines(project, tests)
    tests_without_strings = _STRING.sub("", new_test_code)
    old_code = "\n".join(read_text(project.before, path) for path in code)
    test_words = set(_WORD.findall(tests_without_strings))
    new_words = test_words - set(_WORD.findall(old_code))
    test_keys = set(_KEY.findall(tests_without_strings))
    notes = []
    for path in code:
        added = _COMMENT.sub("", new_lines(project, [path]))
        module_name = path.rpartition("/")[2].partition(".")[0]
        if path not in project.before and re.search(rf"/{re.escape(module_name)}\b", new_test_code):
            notes.append(f"`{path}` is a new module")
        for match in _DECLARATION.finditer(added):
            if (match["name"] or match["member"]) in new_words:
                notes.append(f"`{path}`: `{match['head']}`")

        unnoted = new_words - set(_WORD.findall(" ".join(notes)))
        added_without_strings = _STRING.sub("", added)
        exported = _WORD.findall(" ".join(_EXPORTS.findall(added_without_strings)))
        exported += _ASSIGNED_EXPORT.findall(added_without_strings)
        options = test_keys.intersection(_WORD.findall(added_without_strings)) - set(exported)
        # Another of the commit's files may have had the name already, for something else.
        unnoted |= set(exported) & test_words - set(_WORD.findall(read_text(project.before, path) + " ".join(notes)))
        notes += [f"`{path}` exports `{name}`" for name in exported if name in unnoted]
        notes += [f"`{path}` reads the option `{name}`" for name in sorted(options) if name in unnoted]
        notes += [f"`{path}` uses the text `{text}`" for text in _expected_texts(added, old_code, new_test_code)]
    notes += _command_notes(project, tests)
    return list(dict.fromkeys(notes))


def _expected_texts(added_code: str, old_code: str, new_test_code: str) -> Iterator[str]:
    """Yields each string literal in the added code that the new tests quote, in whole or in part.

    The quoted part must not occur in the old code. A template literal's expressions are replaced by `{}`.
    """
    for match in _STRING.finditer(added_code):
        text = re.sub(r"\$\{[^}]{0,300}\}", "{}", match[0][1:-1]).strip()
        if len(text) > _MAX_TEXT_LENGTH or "\n" in text:
            continue
        min_length = 8 if "{}" in text else 4
        pieces = (piece.strip() for piece in text.split("{}"))
        if any(len(piece) >= min_length and piece in new_test_code and piece not in old_code for piece in pieces):
            yield text


def _command_notes(project: Project, tests: Sequence[str]) -> Iterator[str]:
    """Yields an interface note for each command that the commit adds to a package.json's `bin` and that the tests use.

    The tests count as using a command if they mention its name, its file, or the `.bin` field.
    """
    test_code = "\n".join(read_text(project.after, path) for path in tests)
    for path in layout.all_manifests(project.after):
        old_commands = _commands(project.before, path)
        for name, file in _commands(project.after, path).items():
            clues = "|".join(map(re.escape, (name, file.removeprefix("./"))))
            if name not in old_commands and re.search(rf"(?<![\w-])(?:{clues})(?![\w-])|\.bin\b(?!/)", test_code):
                yield f"`{name}` is a new command in the `bin` of `{path}`, and runs `{file}`"


def _commands(files: Mapping[str, bytes], path: str) -> dict[str, str]:
    """Returns the file of each command in a manifest's `bin`, by the command's name."""
    manifest = layout.read_manifest(files, path)
    if isinstance(manifest.get("bin"), str):
        # A single file is a command with the package's name, without its scope.
        return {str(manifest.get("name", "")).rpartition("/")[2]: manifest["bin"]}
    return {name: str(file) for name, file in dict_at(manifest, "bin").items()}
