"""The packages that a fix adds, as each recipe reads them."""

import json
from dataclasses import replace

import pytest

from sandboxes.recipes import RECIPES, new_dependencies
from tests.sandboxes.recipes.projects import changed_project

POM = "<project><properties><v>3.1</v></properties><dependencies>{}</dependencies></project>"
LIBRARY = "<dependency><groupId>org.acme</groupId><artifactId>{}</artifactId><version>${{v}}</version>{}</dependency>"
CATALOGUE = '[versions]\nsums = "2.0"\n[libraries]\nacme-sums = { module = "org.acme:sums", version.ref = "sums" }\n'
PYPROJECT = '[project]\nname = "calc"\ndependencies = [{}]\n'
CASES = {
    "python": (
        {"pyproject.toml": PYPROJECT.format('"attrs"')},
        {
            "pyproject.toml": PYPROJECT.format('"attrs>=23", "Six>=1.16", "colorama; os_name == \'nt\'"')
            + '[project.optional-dependencies]\nyaml = ["PyYAML"]\ntest = ["hypothesis"]\n',
            "calc.py": "import yaml\n",
        },
        ["pyyaml", "six >=1.16"],
    ),
    "node": (
        {"package.json": json.dumps({"devDependencies": {"ms": "^2"}})},
        {"package.json": json.dumps({"dependencies": {"ms": "^2", "debug": "^4"}, "devDependencies": {"c8": "^9"}})},
        ["debug ^4"],
    ),
    "go": (
        {"go.mod": "module example.org/calc\n"},
        {
            "go.mod": "module example.org/calc\nrequire example.org/sums v1.2.0\nrequire example.org/check v1.0.0\n",
            "calc.go": 'package calc\n\nimport "example.org/sums/exact"\n',
            "calc_test.go": 'package calc\n\nimport "example.org/check"\n',
        },
        ["example.org/sums v1.2.0"],
    ),
    "rust": (
        {"Cargo.toml": '[package]\nname = "calc"\n'},
        {
            "Cargo.toml": '[package]\nname = "calc"\n[workspace.dependencies]\nitoa = "1"\n[dev-dependencies]\ninsta = "1"\n'
            '[dependencies]\nitoa.workspace = true\nown = { path = "own" }\n'
        },
        ["itoa 1"],
    ),
    "java with Maven": (
        {"pom.xml": POM.format("")},
        {"pom.xml": POM.format(LIBRARY.format("sums", "") + LIBRARY.format("check", "<scope>test</scope>"))},
        ["org.acme:sums 3.1"],
    ),
    "java with Gradle": (
        {"build.gradle": ""},
        {
            "build.gradle": "api(libs.acme.sums)\nimplementation 'a.b:c:1.0'\ntestImplementation 'a.b:check:1.0'\n",
            "gradle/libs.versions.toml": CATALOGUE,
        },
        ["a.b:c 1.0", "org.acme:sums 2.0"],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_a_recipe_names_what_the_code_gains_and_not_what_only_tests_do(case):
    before, after, added = CASES[case]
    assert RECIPES[case.split()[0]].added_dependencies(changed_project(before, after)) == added


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("content", [b"", b"\xff\xfe\0", b"[[{(", b"null"])
def test_a_malformed_manifest_adds_nothing(case, content):
    project = changed_project(*CASES[case][:2])
    project = replace(project, after=dict.fromkeys(project.after, content))
    assert RECIPES[case.split()[0]].added_dependencies(project) == []


def test_an_optional_package_that_the_fix_adds_and_imports_is_installed():
    declared = RECIPES["python"].declared_dependencies(changed_project(*CASES["python"][:2]))
    assert "PyYAML" in declared.tests


def test_a_moved_manifest_adds_nothing():
    assert new_dependencies.find_added({"old": {"six": "1"}}, {"new": {"six": "1"}}) == []


def test_a_note_keeps_the_repositorys_text_inside_its_code_span():
    project = changed_project({"package.json": "{}"}, {"package.json": json.dumps({"dependencies": {"a": "`\n# 1"}})})
    [note] = new_dependencies.write_notes(RECIPES["node"], project)
    assert note.startswith("`a # 1` is a new dependency. It is installed already")
