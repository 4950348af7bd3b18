"""Finding a commit's tests and their cases, in each language."""

import random

import pytest

from benchmarks.tasks.source_code import doc_comments, test_cases, variants
from benchmarks.tasks.source_code.changed_files import ChangedFile

# Each file has one new test, with the three cases ONE, TWO and SIX.
FILES = {
    "test_a.py": "def test_sum():\n    assert f(ONE)\n    assert f(TWO)\n    assert f(SIX)\n",
    "test_b.py": "@mark.parametrize('x', [\n    ONE,\n    TWO,\n    SIX,\n])\ndef test_sum(x):\n    assert f(x)\n",
    "test_c.py": "ROWS = [\n    ONE,\n    TWO,\n    SIX,\n]\n\ndef test_sum():\n    for x in ROWS:\n        assert f(x)\n",
    "test_d.py": "def test_sum():\n    want = [\n        1,\n        2,\n    ]\n    assert ONE == want\n"
    "    assert TWO\n    assert SIX\n",
    "a.test.js": "describe('f', () => {\n  it('sum', () => {\n    expect(ONE).toBe(1)\n    expect(TWO).toBe(2)\n"
    "    expect(SIX).toBe(6)\n  })\n})\n",
    "b.test.ts": "test.each([\n  [ONE],\n  [TWO],\n  [SIX],\n])('sum %s', (x) => {\n  expect(x).toBe(1)\n})\n",
    "a_test.go": "package a\n\nfunc TestSum(t *testing.T) {\n\trows := []row{\n\t\t{ONE},\n\t\t{TWO},\n\t\t{SIX},\n\t}\n"
    "\tfor _, r := range rows {\n\t\tif !f(r) {\n\t\t\tt.Error(r)\n\t\t}\n\t}\n}\n",
    "b_test.go": "package a\n\nfunc TestSum(t *testing.T) {\n\tc, err := New(&C{\n\t\tA: 1,\n\t\tB: 2,\n\t})\n"
    "\tif err != nil {\n\t\tt.Fatal(err)\n\t}\n\tassert.True(t, ONE)\n\tassert.True(t, TWO)\n\tassert.True(t, SIX)\n}\n",
    "a.rs": "#[test]\nfn sum() {\n    assert!(ONE);\n    assert!(TWO);\n    assert!(SIX);\n}\n",
    "ATest.java": "class ATest {\n  @Test\n  void sum() {\n    assertTrue(ONE);\n    assertTrue(TWO);\n"
    "    assertTrue(SIX);\n  }\n}\n",
    "ATest.kt": "class ATest {\n  @Test\n  fun sum() {\n    assertTrue(ONE)\n    assertTrue(TWO)\n    assertTrue(SIX)\n  }\n}\n",
    "a_kunit.c": "static void sum(struct kunit *test)\n{\n\tKUNIT_EXPECT_TRUE(test, ONE);\n\tKUNIT_EXPECT_TRUE(test, TWO);\n"
    "\tKUNIT_EXPECT_TRUE(test, SIX);\n}\n",
}


def new_file(path, text):
    return ChangedFile(path, b"", text.encode())


@pytest.mark.parametrize("path", FILES)
def test_an_example_has_the_chosen_case_and_no_other(path):
    [test] = test_cases.find_new_tests([new_file(path, FILES[path])])
    assert "sum" in test.name.lower()
    assert len(test.cases) == 3
    example = test.example([test.cases[1]])
    assert ["ONE" in example, "TWO" in example, "SIX" in example] == [False, True, False]


def test_only_the_cases_that_a_commit_adds_are_new():
    after = FILES["test_b.py"]
    [test] = test_cases.find_new_tests(
        [ChangedFile("test_b.py", after.replace("    TWO,\n", "").encode(), after.encode())]
    )
    assert [case.text for case in test.cases] == ["TWO"]
    assert not test_cases.may_show(1, [test])


def test_tests_of_one_case_each_are_one_behaviour_if_their_names_agree():
    names = ["rounds_up", "rounds_down", "refuses_text"]
    source = "".join(f"def test_{name}():\n    assert {name}\n" for name in names)
    groups = test_cases.group_by_behaviour(test_cases.find_new_tests([new_file("test_a.py", source)]))
    assert [[test.name[5:] for test in group] for group in groups] == [names[:2], names[2:]]


@pytest.mark.parametrize("seed", range(40))
def test_no_damaged_source_raises_an_error(seed):
    chance = random.Random(seed)
    for path, text in FILES.items():
        pieces = list(text.encode())
        for _ in range(chance.randint(1, 6)):
            start = chance.randrange(len(pieces))
            pieces[start : start + chance.randint(0, 8)] = chance.choice(
                [b"", b'"a b"', b"\xff", b"/** */\n", b"{", b"\r\n"]
            )
        file = ChangedFile(path, chance.choice([b"", text.encode()]), bytes(pieces))
        for test in test_cases.find_new_tests([file]):
            assert all(len(test.example([case]).splitlines()) < 80 for case in test.cases)
        assert all(paragraphs.strip() for _, paragraphs in doc_comments.added_documentation(file))
        assert all(variants.reworded(message)[path] != file.after for message in variants.find_new_messages([file]))
        assert all(name.name for name in variants.find_new_names([file]))
