"""Writes the test that must fail, which runs last in every test process.

It fails once by `testing` itself, and once by each assertion library that the package's tests use. It also prints
what it sees of its process, since code under test could change the flags or catch the output before the tests start.
"""

from collections.abc import Collection

# By import path: a statement that must fail the test `t`, in which `library` is the package.
FAILING_ASSERTIONS = {
    "github.com/frankban/quicktest": "library.Check(t, 1, library.Equals, 2)",
    "github.com/google/go-cmp/cmp": 'if !library.Equal(1, 2) && library.Diff(1, 2) != "" { t.Fail() }',
    "github.com/matryer/is": "library.New(t).Equal(1, 2)",
    "github.com/onsi/gomega": "library.NewGomegaWithT(t).Expect(1).To(library.Equal(2))",
    "github.com/stretchr/testify/assert": "library.Equal(t, 1, 2)",
    "github.com/stretchr/testify/require": "library.Equal(t, 1, 2)",
    "gotest.tools/v3/assert": "library.Equal(t, 1, 2)",
}
_TEMPLATE = """package {package}_test

import (
	flag{word} "flag"
	os{word} "os"
	testing{word} "testing"
{imports})

// This is read after the code's init functions, and before a test can swap it for a reason of its own.
var stdout{word} = os{word}.Stdout.Name()

func Test_{word}(t *testing{word}.T) {{
	output, _ := os{word}.Readlink("/proc/self/fd/1")
	t.Logf("{word} sees %d %s %s [%s]", os{word}.Getppid(), stdout{word}, output, flag{word}.Lookup("test.skip").Value)
{subtests}	t.Fail()
}}
"""


def test_name(word: str) -> str:
    """Returns the name of the canary whose random word is `word`."""
    return f"Test_{word}"


def write_source(word: str, package: str, test_imports: Collection[str]) -> str:
    """Returns the canary's source for a package whose tests have these imports. It is an external test."""
    imports = []
    subtests = []
    for number, path in enumerate(path for path in FAILING_ASSERTIONS if path in test_imports):
        alias = f"library{number}{word}"
        imports.append(f'\t{alias} "{path}"\n')
        statement = FAILING_ASSERTIONS[path].replace("library", alias)
        subtests.append(f'\tt.Run("{path}", func(t *testing{word}.T) {{ {statement} }})\n')
    return _TEMPLATE.format(package=package, word=word, imports="".join(imports), subtests="".join(subtests))
