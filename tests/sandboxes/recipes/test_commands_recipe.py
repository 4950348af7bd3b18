"""The canaries and protected files that are worked out for a project's own test command."""

from datetime import UTC, datetime

import pytest

from sandboxes.recipes import runner_files
from sandboxes.recipes.commands import canaries
from sandboxes.recipes.protocol import Project


def canary_beside(path, source):
    return canaries.create_canary(Project({}, {path: source.encode()}, datetime(2026, 1, 1, tzinfo=UTC), tests=[path]))


@pytest.mark.parametrize(
    ("path", "source", "file", "content"),
    [
        ("tests/test_a.py", "def test_a(): pass", "tests/test_zzNAME.py", "unittest.TestCase"),
        ("app/tests.py", "    def test_a(self): pass", "app/tests_zzNAME.py", "unittest.TestCase"),
        ("a/b_test.py", "def test_a(): pass", "a/zzNAME_b_test.py", "unittest.TestCase"),
        ("src/a.spec.ts", "import { it } from 'vitest';\nit('a')", "src/zzNAME.a.spec.ts", 'from "vitest"'),
        ("test/test-a.js", "describe('a')", "test/test-zzNAME.test-a.js", "typeof it"),
        ("a/b_test.go", "//go:build unit\n\npackage a_test", "a/zzNAME_test.go", "//go:build unit\n\npackage a_test"),
        ("crates/a/tests/b/c.rs", "#[tokio::test]", "crates/a/tests/zzNAME.rs", "#[test]"),
        ("t/ATest.java", "package a.b;\nimport org.junit.Test;\n@Test", "t/ZzNAMEATest.java", "@org.junit.Test"),
        ("t/ATest.kt", "import org.junit.jupiter.api.*\n@Test", "t/ZzNAMEATest.kt", "@org.junit.jupiter.api.Test"),
        ("spec/a_spec.rb", "describe A", "spec/zzNAME_spec.rb", "RSpec.describe"),
        ("test/a_test.rb", "  def test_a", "test/zzNAME_a_test.rb", "Minitest::Test"),
    ],
)
def test_a_canary_is_written_as_the_commits_tests_are(path, source, file, content):
    canary = canary_beside(path, source)
    assert canary.file == file
    assert content in canary.content


@pytest.mark.parametrize(
    ("command", "protected"),
    [
        ("sh -e run.sh >$JUNIT_REPORT", ["run.sh", "tools/junit.py"]),
        ("CI=1 ./gradlew test", ["gradlew"]),
        ("make test", ["GNUmakefile", "Makefile", "makefile", "run.sh", "tools/junit.py"]),
        ("cc calc.c t.c && ./a.out", []),
        ("sh fixed.sh", []),
    ],
)
def test_what_the_test_command_runs_is_protected_unless_the_fix_changes_it(command, protected):
    files = dict.fromkeys(["gradlew", "calc.c", "calc.sh", "fixed.sh", "tools/junit.py"], b"")
    files |= {"run.sh": b"sh calc.sh | python tools/junit.py", "Makefile": b"test:\n\tsh run.sh\n"}
    project = Project(files, files | {"fixed.sh": b"true"}, datetime(2026, 1, 1, tzinfo=UTC))
    assert runner_files.find_runner_files(command, project, has_build=False) == protected


def test_no_canary_is_made_for_tests_in_an_unknown_language():
    assert canary_beside("t/a.sh", "false") is None
