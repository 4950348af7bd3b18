"""The calc project in Java and Kotlin, for Maven and Gradle, and a workbench on it that needs no database."""

from contextlib import contextmanager
from types import SimpleNamespace

from sandboxes.harness import path_matcher
from sandboxes.recipes import RECIPES
from sandboxes.recipes.protocol import FileKind, Project
from sandboxes.workbench.base import Workbench
from sandboxes.workbench.git_trees import open_tree_store
from tests.sandboxes.recipes.projects import DAY
from tests.support.repos import Repo

RECIPE = RECIPES["java"]
CALC = "src/main/java/acme/Calc.java"
OLD_TEST = "src/test/java/acme/OldTest.java"
ADD_TEST = "src/test/java/acme/AddTest.java"
CODE = """package acme;

public class Calc {
    public static int add(int a, int b) {
        return a - b;
    }

    public static int negate(int a) {
        return -a;
    }
}
"""
FIXED = CODE.replace("a - b", "a + b")
JUNIT_4 = "junit:junit:4.13.2:test"
JUNIT_5 = "org.junit.jupiter:junit-jupiter:5.11.4:test"
TESTNG = "org.testng:testng:7.10.2:test"
_IMPORTS = {
    JUNIT_4: "import org.junit.*;\nimport static org.junit.Assert.*;",
    JUNIT_5: "import org.junit.jupiter.api.*;\nimport static org.junit.jupiter.api.Assertions.*;",
    TESTNG: "import org.testng.annotations.*;\nimport static org.testng.Assert.*;",
}


def pom(*dependencies, name="calc", release=17, more=""):
    """Returns a POM. Each dependency is GROUP:ARTIFACT:VERSION, with :SCOPE after it if it has one."""
    entries = []
    for dependency in dependencies:
        parts = zip(("groupId", "artifactId", "version", "scope"), dependency.split(":"), strict=False)
        entries.append(f"<dependency>{''.join(f'<{tag}>{value}</{tag}>' for tag, value in parts)}</dependency>")
    return f"""<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>test.fullbench.acme</groupId><artifactId>{name}</artifactId><version>1.0-SNAPSHOT</version>
  <properties>
    <maven.compiler.source>{release}</maven.compiler.source><maven.compiler.target>{release}</maven.compiler.target>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
  </properties>
  <dependencies>{"".join(entries)}</dependencies>
  {more}
</project>
"""


def suite(name, members, framework=JUNIT_5):
    """Returns a test class in the package acme."""
    return f"package acme;\n\n{_IMPORTS[framework]}\n\npublic class {name} {{\n{members}\n}}\n"


def one_check(name, call, expected, framework=JUNIT_5):
    """Returns a test class whose one test, `works`, expects a value of a call."""
    return suite(name, f"    @Test public void works() {{ assertEquals({expected}, {call}); }}", framework)


BASE = {"pom.xml": pom(JUNIT_4), CALC: CODE, OLD_TEST: one_check("OldTest", "Calc.negate(1)", -1, JUNIT_4)}
FIX = {CALC: FIXED, ADD_TEST: one_check("AddTest", "Calc.add(2, 3)", 5, JUNIT_4)}


def commit(base, fix):
    """Returns the project whose commit writes the files `fix` over the files `base`."""
    before, written = ({path: text.encode() for path, text in files.items()} for files in (base, fix))
    tests, code = ([path for path in fix if RECIPE.classify(path) == kind] for kind in (FileKind.TEST, FileKind.CODE))
    return Project(before, before | written, DAY, tests=tests, code=code)


@contextmanager
def open_bench(folder, base, fix):
    """Locks a commit's dependencies, and yields its `bench` and a function that `run`s tests with files written."""
    project = commit(base, fix)
    harness = RECIPE.harness(project, RECIPE.resolve_environment(project))
    is_protected = path_matcher(harness.protected)
    repo = Repo(folder / "calc")
    start = repo.commit("Start", base)
    with open_tree_store([repo.path / ".git/objects"]) as trees:
        bench = Workbench(trees, trees.text("rev-parse", f"{start}^{{tree}}"), harness)
        hidden_files = {path: project.after[path] for path in fix if is_protected(path)}
        hidden = [trees.add_file(*file) for file in (hidden_files | RECIPE.runner_settings(project)).items()]

        def run(files, selection):
            changes = [trees.add_file(path, text.encode()) for path, text in files.items() if not is_protected(path)]
            return bench.run_tests(changes, hidden, selection)

        yield SimpleNamespace(bench=bench, run=run)
