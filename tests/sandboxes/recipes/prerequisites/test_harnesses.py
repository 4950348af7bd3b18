"""Under each recipe, a real test reaches a service, and finds what the set-up step stored there and in the tree."""

import pytest

from mining.source_settings import SourceSettings
from sandboxes.recipes import RECIPES
from sandboxes.recipes.protocol import Project
from sandboxes.workbench.base import Workbench
from sandboxes.workbench.git_trees import open_tree_store
from tests.sandboxes.recipes.projects import DAY
from tests.support import java
from tests.support.repos import Repo

pytestmark = [pytest.mark.integration, pytest.mark.slow]
SETTINGS = SourceSettings(
    services={"redis": {"port": 6390}},
    setup=["redis-cli -u $REDIS_URL set word $(cat word.txt)", "cp word.txt made.txt"],
    variables={"CHECK": 'test "$(redis-cli -u $REDIS_URL get word) $(cat /work/made.txt)" = "right right"'},
)
# For each recipe: a project, a test file's path, and a test that runs the command in $CHECK.
EXAMPLES = {
    "python": (
        {"calc.py": ""},
        "tests/test_it.py",
        "import os\n\n\ndef test_it():\n    assert os.system(os.environ['CHECK']) == 0\n",
    ),
    "node": (
        {"package.json": '{"name": "acme-calc", "scripts": {"test": "node --test"}}', "calc.js": ""},
        "test/it.test.js",
        'require("node:test")("it", () => { require("node:child_process").execSync(process.env.CHECK); });\n',
    ),
    "go": (
        {"go.mod": "module example.org/calc\n\ngo 1.24\n", "calc.go": "package calc\n"},
        "it_test.go",
        'package calc\n\nimport ("os"; "os/exec"; "testing")\n\nfunc TestIt(t *testing.T) {\n'
        '\tif exec.Command("sh", "-c", os.Getenv("CHECK")).Run() != nil {\n\t\tt.Fail()\n\t}\n}\n',
    ),
    "rust": (
        {"Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n', "src/lib.rs": ""},
        "tests/it.rs",
        '#[test]\nfn it() {\n    let check = std::env::var("CHECK").unwrap();\n'
        '    assert!(std::process::Command::new("sh").args(["-c", &check]).status().unwrap().success());\n}\n',
    ),
    "java": (
        {"pom.xml": java.pom(java.JUNIT_4), java.CALC: java.CODE},
        "src/test/java/acme/ItTest.java",
        java.suite(
            "ItTest",
            "@Test public void it() throws Exception {\n"
            'assertEquals(0, new ProcessBuilder("sh", "-c", System.getenv("CHECK")).start().waitFor()); }',
            java.JUNIT_4,
        ),
    ),
}


@pytest.mark.parametrize("name", [name for name, recipe in RECIPES.items() if not recipe.is_large])
def test_a_patch_changes_what_the_set_up_makes_for_the_tests(name, tmp_path):
    files, test_path, test = EXAMPLES[name]
    before = {path: text.encode() for path, text in (files | {"word.txt": "wrong", test_path: test}).items()}
    project = Project(before, before | {"word.txt": b"right"}, DAY, tests=[test_path])
    recipe = SETTINGS.apply_to_recipe(name)
    harness = recipe.harness(project, recipe.resolve_environment(project))
    repo = Repo(tmp_path / "calc")
    start = repo.commit("Start", before)

    with open_tree_store([repo.path / ".git/objects"]) as trees:
        bench = Workbench(trees, trees.text("rev-parse", f"{start}^{{tree}}"), harness)
        hidden = [trees.add_file(*file) for file in recipe.runner_settings(project).items()]
        unpatched = bench.run_tests([], hidden, [test_path])
        patched = bench.run_tests([trees.add_file("word.txt", b"right")], hidden, [test_path])

    assert list(unpatched.statuses.values()) == ["failed"], unpatched.result.log
    assert list(patched.statuses.values()) == ["passed"], patched.result.log
    assert patched.canary == "failed"
