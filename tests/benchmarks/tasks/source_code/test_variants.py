"""Other right fixes, with another name or another wording, in each language."""

import pytest

from benchmarks.tasks.source_code import doc_comments, translations, variants
from benchmarks.tasks.source_code.changed_files import ChangedFile
from sandboxes.recipes import syntax_trees

# Each declares a private and a documented public function, has a local variable, and shows a message with a placeholder.
SOURCES = {
    "a.py": 'def _tidy(x):\n    local = x\n    raise ValueError(f"too many {local} here")\n\n\n'
    'def Shown():\n    """Shows it."""\n    _tidy(1)\n',
    "a.js": "function _tidy(x) {\n  const local = x\n  throw new Error(`too many ${local} here`)\n}\n"
    "/** Shows it. */\nexport function Shown() { _tidy(1) }\n",
    "a.go": 'package a\n\nfunc tidy(x int) error {\n\tlocal := x\n\treturn fmt.Errorf("too many %d here", local)\n}\n\n'
    "// Shows it.\nfunc Shown() { tidy(1) }\n",
    "a.rs": 'fn tidy(x: u8) {\n    let local = x;\n    panic!("too many {local} here");\n}\n\n'
    "/// Shows it.\n#[inline]\npub fn Shown() { tidy(1) }\n",
    "Old.java": 'class Old {\n  static void tidy(int x) {\n    int local = x;\n    throw new Error(format("too many %d here", local));\n'
    "  }\n  /** Shows it. */\n  public void Shown() { tidy(1); }\n}\n",
}


def fix(path):
    return ChangedFile(path, b"class Old", SOURCES[path].encode())


@pytest.mark.parametrize("path", SOURCES)
def test_a_new_name_is_renamed_wherever_it_is_used(path):
    private, public = variants.find_new_names([fix(path)])
    assert [(name.name.strip("_"), name.is_private) for name in (private, public)] == [("tidy", True), ("Shown", False)]
    assert variants.renamed([fix(path)], private.name) == {path: SOURCES[path].replace("tidy", "tidyOther").encode()}


@pytest.mark.parametrize("path", SOURCES)
def test_a_new_message_is_reworded_around_its_placeholders(path):
    [message] = variants.find_new_messages([fix(path)])
    assert message.text == "too many {} here"
    reworded = variants.reworded(message)[path]
    assert reworded == SOURCES[path].replace("too many", "tzoo mzany").replace(" here", " hzere").encode()
    assert syntax_trees.has_valid_syntax(path, reworded)


@pytest.mark.parametrize(
    ("test_text", "phrases"),
    [("match='too many 3'", ["too many"]), ("match='many'", ["many"]), ("for many in rows:", []), ("ValueError", [])],
)
def test_only_the_words_that_a_test_quotes_must_be_in_the_spec(test_text, phrases):
    [message] = variants.find_new_messages([fix("a.py")])
    assert message.quoted_phrases(test_text) == phrases


@pytest.mark.parametrize("path", SOURCES)
def test_the_documentation_of_a_public_declaration_is_found(path):
    assert list(doc_comments.added_documentation(fix(path))) == [("Shown", "Shows it.")]


def test_a_word_with_a_bracket_is_looked_for_as_text():
    source = b'def f(cache):\n    raise ValueError("call cached(cache=None instead")\n'
    [message] = variants.find_new_messages([ChangedFile("a.py", b"", source)])
    assert message.quoted_phrases("match='cached(cache'") == ["cached(cache"]


def test_a_public_method_is_public_although_a_private_field_has_its_name():
    source = b"impl A { pub fn mode(self) {} }\nstruct B { mode: u8 }\n"
    assert ("mode", "a.rs", False) in variants.find_new_names([ChangedFile("a.rs", b"", source)])


def test_a_go_variable_s_doc_comment_is_found():
    source = b"package a\n\n// One is one.\nvar One = 1\n\nconst (\n\t// Two is two.\n\tTwo = 2\n)\n"
    found = doc_comments.added_documentation(ChangedFile("a.go", b"", source))
    assert list(found) == [("One", "One is one."), ("Two", "Two is two.")]


@pytest.mark.parametrize(("path", "line"), [("fr.po", 'msgstr[0] "%d {}"'), ("fr.properties", "size = %d {}")])
def test_a_new_translation_that_the_tests_expect_is_reworded(path, line):
    def catalogue(*units):
        return "\n".join(line.format(unit) for unit in units).encode()

    file = ChangedFile(path, catalogue("octets"), catalogue("octets", "Ko", "Go", "Téra"))
    found = list(translations.find_quoted_translations(file, "assert size(1) == '1 Ko' or '2 octets Good Téra'"))
    assert [(each.text, each.phrases) for each in found] == [("{} Ko", ["Ko"]), ("{} Téra", ["Téra"])]
    assert found[0].reworded == catalogue("octets", "Kzo", "Go", "Téra")


@pytest.mark.parametrize(
    ("path", "first", "second", "is_same"),
    [
        ("a.py", "x = f(1)  # type: ignore\n", "# New.\nx = f(\n    1\n)\n", True),
        ("a.py", "if x:\n    f()\n    g()\n", "if x:\n    f()\ng()\n", False),
        ("a.py", 'x = "a\\n b"', 'x = "a\\n  b"', False),
        ("a.rs", "fn f() { 1 + 2 }", "/// Adds.\nfn f() { 1 + 2 }", True),
        ("a.rs", "fn f() { 1 + 2 }", "fn f() { 1 - 2 }", False),
        ("a.go", "package a\nvar a string\n", "package a\n//go:embed a\nvar a string\n", False),
        ("a.rb", "x = 1", "x = 1 # One.", False),
    ],
)
def test_a_change_to_comments_and_spacing_is_known_for_one(path, first, second, is_same):
    assert syntax_trees.differ_only_in_comments(path, first.encode(), second.encode()) == is_same
