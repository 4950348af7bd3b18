"""What every recipe in RECIPES must do. A new recipe needs an entry in EXAMPLES, and nothing else here."""

from contextlib import suppress
from dataclasses import dataclass, replace

import pytest

from fullbench.util.values import canonical_json
from sandboxes.builds.errors import BuildFailed
from sandboxes.harness import Environment, Harness, path_matcher
from sandboxes.recipes import RECIPES, detect_recipe
from sandboxes.recipes.protocol import FileKind, Project
from tests.sandboxes.recipes.projects import DAY
from tests.support import linux


@dataclass(frozen=True)
class Example:
    """A small project, and a commit that changes one code file and adds one test file."""

    files: dict[str, str]
    code: tuple[str, str]
    test: tuple[str, str]
    # A name or a text that the commit's code adds and its test uses.
    new_name: str
    # The harness cannot be written from so few files, and the recipe's own tests cover it.
    needs_real_tree: bool = False

    def project(self):
        before = {path: text.encode() for path, text in self.files.items()}
        after = before | {path: text.encode() for path, text in (self.code, self.test)}
        return Project(before, after, DAY, tests=[self.test[0]], code=[self.code[0]])


EXAMPLES = {
    "python": Example(
        files={"pyproject.toml": "[project]\nname = 'calc'\n", "calc.py": ""},
        code=("calc.py", "def double(number):\n    return number * 2\n"),
        test=("tests/test_calc.py", "import calc\n\ndef test_it():\n    assert calc.double(2) == 4\n"),
        new_name="double",
    ),
    "node": Example(
        files={"package.json": '{"scripts": {"test": "jest"}}', "calc.js": ""},
        code=("calc.js", "exports.double = (number) => number * 2;\n"),
        test=("test/calc.test.js", "it('doubles', () => expect(require('../calc').double(2)).toBe(4));\n"),
        new_name="double",
    ),
    "java": Example(
        files={"pom.xml": "<project><artifactId>calc</artifactId></project>", "src/main/java/Calc.java": ""},
        code=("src/main/java/Calc.java", "class Calc { static int twice(int number) { return number * 2; } }"),
        test=("src/test/java/CalcTest.java", "class CalcTest { @Test void it() { assertEquals(4, Calc.twice(2)); } }"),
        new_name="twice",
    ),
    "go": Example(
        files={"go.mod": "module example.com/calc\n\ngo 1.24\n", "calc.go": "package calc\n"},
        code=("calc.go", "package calc\n\nfunc double(number int) int { return number * 2 }\n"),
        test=("calc_test.go", 'package calc\n\nimport "testing"\n\nfunc TestIt(t *testing.T) { double(2) }\n'),
        new_name="double",
    ),
    "rust": Example(
        files={"Cargo.toml": '[package]\nname = "calc"\n', "src/lib.rs": ""},
        code=("src/lib.rs", "pub fn double(number: i32) -> i32 {\n    number * 2\n}\n"),
        test=("tests/calc.rs", "#[test]\nfn doubles() {\n    assert_eq!(calc::double(2), 4);\n}\n"),
        new_name="double",
    ),
    "linux-kernel-kunit": Example(
        files=dict.fromkeys(["Kconfig", "arch/um/Makefile", "lib/kunit/Makefile", "lib/calc.c"], ""),
        code=("lib/calc.c", 'const char *name(void) { return "doubled"; }\n'),
        test=("lib/calc_kunit.c", linux.suite("calc", names='KUNIT_EXPECT_STREQ(test, name(), "doubled");')),
        new_name="doubled",
        needs_real_tree=True,
    ),
}
EMPTY_ENVIRONMENT = Environment(image="base", toolchains=(), build_toolchains=(), lock={}, script="true")

each_recipe = pytest.mark.parametrize("name", EXAMPLES)
each_small_recipe = pytest.mark.parametrize("name", [name for name in EXAMPLES if not EXAMPLES[name].needs_real_tree])


def test_every_recipe_has_an_example():
    assert EXAMPLES.keys() == RECIPES.keys()


@each_recipe
def test_a_recipe_is_detected_from_its_example(name):
    assert detect_recipe(list(EXAMPLES[name].project().after)).name == name


@each_recipe
def test_tests_code_and_docs_are_told_apart(name):
    example = EXAMPLES[name]
    assert RECIPES[name].classify(example.test[0]) == FileKind.TEST
    assert RECIPES[name].classify(example.code[0]) == FileKind.CODE
    assert RECIPES[name].classify("README.md") == FileKind.OTHER


@each_recipe
def test_a_commit_s_test_file_is_chosen_to_run(name):
    project = EXAMPLES[name].project()
    assert RECIPES[name].tests_for(project, project.tests) == project.tests


@each_recipe
def test_the_interface_notes_have_the_new_name(name):
    project = EXAMPLES[name].project()
    notes = RECIPES[name].interface_notes(project, project.code, project.tests)
    assert EXAMPLES[name].new_name in "\n".join(notes)


@each_recipe
def test_a_commit_that_changes_no_manifest_declares_what_its_parent_did(name):
    project = EXAMPLES[name].project()
    parent = Project(project.before, project.before, DAY)
    assert RECIPES[name].declared_dependencies(project) == RECIPES[name].declared_dependencies(parent)


@each_recipe
@pytest.mark.parametrize("content", [b"", b"\xff\xfe\0", b"[[{(", b"null"])
def test_malformed_files_raise_nothing_but_a_failed_build(name, content):
    project = EXAMPLES[name].project()
    project = replace(project, after=dict.fromkeys(project.after, content))
    RECIPES[name].interface_notes(project, project.code, project.tests)
    with suppress(BuildFailed):
        RECIPES[name].declared_dependencies(project)
        RECIPES[name].tests_for(project, project.tests)


@each_small_recipe
def test_a_harness_protects_the_tests_and_leaves_the_code_free(name):
    example = EXAMPLES[name]
    is_protected = path_matcher(RECIPES[name].harness(example.project(), EMPTY_ENVIRONMENT).protected)
    assert is_protected(example.test[0])
    assert not is_protected(example.code[0])


@each_small_recipe
def test_a_harness_names_its_recipe_and_has_a_canary(name):
    harness = RECIPES[name].harness(EXAMPLES[name].project(), EMPTY_ENVIRONMENT)
    assert harness.recipe == name
    assert "NAME" in harness.canary.file


@each_small_recipe
def test_a_harness_is_the_same_each_time_and_survives_storage(name):
    first, second = (RECIPES[name].harness(EXAMPLES[name].project(), EMPTY_ENVIRONMENT) for _ in range(2))
    assert Harness.model_validate_json(canonical_json(first)) == second
