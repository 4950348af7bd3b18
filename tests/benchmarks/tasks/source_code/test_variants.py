"""Other right fixes, with another name or another wording, in each language."""

import pytest

from benchmarks.tasks.source_code import doc_comments, variants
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
