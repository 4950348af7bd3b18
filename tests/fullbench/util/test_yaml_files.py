"""YAML is read as the text that was typed, and every error names its line."""

import pytest

from fullbench.errors import Refusal
from fullbench.util.yaml_files import Document, OneOrMany, Section


class Block(Section):
    model: str = "default"
    repeats: int = 1


class File(Section):
    name: str = "default"
    blocks: OneOrMany[Block] = ()


def read(text):
    return Document(text, "file.yaml").read(File)


@pytest.mark.parametrize("typed", ["3.10", "no", "2026-01-01", "0x10"])
def test_a_value_stays_the_text_that_was_typed(typed):
    assert read(f"name: {typed}").name == typed


def test_a_key_with_no_value_takes_its_default():
    assert read("name:").name == "default"


def test_a_byte_order_mark_and_windows_line_ends_are_accepted():
    assert read("\ufeffname: a\r\nblocks:\r\n  model: b\r\n") == File(name="a", blocks=[Block(model="b")])


def test_a_merged_key_gives_way_to_a_written_one_and_to_an_earlier_source():
    text = "blocks:\n- &a {model: a}\n- &b {<<: *a, model: b, repeats: 2}\n- <<: [*a, *b]\n- <<: *a\n  <<: *b"
    assert [(block.model, block.repeats) for block in read(text).blocks] == [("a", 1), ("b", 2), ("a", 2), ("a", 2)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name: a\nnmae: b", "line 2: `nmae`: There is no such key. Did you mean `name`?"),
        ("name: a\nname: b", "line 2: `name` is given twice."),
        ("name: a\nblocks:\n  repeats: many", "line 3: `repeats`: This must be a whole number."),
        ("blocks:\n-\n- model: a\n- repeats: many", "line 4: `repeats`: This must be a whole number."),
        ("name: fixes #12", "line 1: `#12` is read as a comment."),
        ("blocks: {repeats: 1,000}", "line 1: The comma in `1,000` ends the value."),
        ("name: !important", "line 1: Put a value that starts with ! in quotes."),
        ("name: *.py", "Quote a pattern that starts with *."),
        ("blocks:\n\tmodel: a", "Indent with spaces."),
        ("name: a\n---\nname: b", "line 3: A second document starts here."),
        ("blocks: &loop [*loop]", "line 1: With its aliases written out, the file is too large or too deep."),
    ],
)
def test_a_mistake_is_explained_with_its_line(text, message):
    with pytest.raises(Refusal) as raised:
        read(text)
    assert message in raised.value.message


def test_aliases_cannot_make_a_small_file_huge():
    lines = ["a0: &a0 [x, x]", *(f"a{level}: &a{level} [*a{level - 1}, *a{level - 1}]" for level in range(1, 60))]
    with pytest.raises(Refusal, match="too large or too deep"):
        Document("\n".join(lines), "file.yaml")


@pytest.mark.integration
def test_yaml_is_parsed_only_as_far_as_its_limit():
    # The list never ends, so this error shows that the parser did not get to the end.
    with pytest.raises(Refusal, match="more than 20,000 keys and values"):
        Document(f"tasks: [{'1,' * 90_000}", "evaluation.yaml")
