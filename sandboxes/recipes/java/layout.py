"""Knows where a JVM project keeps its code, its tests and the files that decide how its tests are run."""

import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePosixPath

from sandboxes.harness import literal_patterns
from sandboxes.recipes.java.runtime.build_files import BUILD_FILE, UPSTREAM_FILE
from sandboxes.recipes.java.runtime.sources import SUFFIXES
from sandboxes.recipes.project_files import read_text, tests_using_fixture
from sandboxes.recipes.protocol import FileKind, Project

_SOURCE_SET = re.compile(r"(?:^|/)src/([^/]+)/")
_TEST_SET = re.compile(r"tests?(?:[-_A-Z\d].*)?|.*(?:Tests?|[-_]tests?)(?:Fixtures|\d+)?|it|itest|integration")
_MAIN_SET = re.compile(r"main(?:[-_A-Z\d].*)?|.*Main|java\d+")
_OTHER_SET = re.compile(r"jmh|site|changes|docs?|examples?|samples?|benchmarks?|assembly")
_TEST_FOLDER = re.compile(r"(?:^|/)(?:tests?|javatests|test-?src|src-?test)/")
_BUILD_LOGIC = re.compile(r"(?:^|/)(?:buildSrc|build-logic|\.mvn|\.gradle)/")
_NOT_PRODUCT = re.compile(r"(?:^|/)(?:docs?|examples?|samples?|benchmarks?|\.github)/")
_DOCS = re.compile(r"/(?:javadoc|asciidoc)/|(?:^|/)(?:package|overview)\.html$")

_HAS_TESTS = re.compile(
    r"@(?:[\w.]+\.)?(?:\w*Test|TestFactory|TestTemplate|RunWith|Suite|Theory|Property)\b"
    r"|\bextends\s+TestCase\b|\bTest\s+suite\s*\("
)
_TEST_NAME = re.compile(r"Test[A-Z_].*|.*(?:Tests?|TestCase|IT)")

_ALWAYS_PROTECTED = (
    *("**/src/test/", "**/src/testFixtures/", f"/{UPSTREAM_FILE}"),
    # What configures the build tools from outside the build files.
    *(".mvn/", "mvnw", "gradlew", "**/gradle/wrapper/", ".gradle/", "buildSrc/", "build-logic/", "init.d/"),
    *("init.gradle", "init.gradle.kts", "*.init.gradle", "*.init.gradle.kts", "gradle-daemon-jvm.properties"),
    # What the test frameworks load from anywhere on the class path.
    *("junit-platform.properties", "testng*.xml", "mockito-extensions/"),
    *(f"**/META-INF/services/{name}.*" for name in ("org.junit", "org.testng", "org.apache.maven.surefire")),
    *(f"**/META-INF/services/{name}.*" for name in ("org.assertj", "kotlin.test", "io.kotest")),
    # Compiled code cannot be screened.
    *("*.class", "*.jar"),
)
# These run while the tests are compiled. A project that is itself such a plug-in may edit the files that it has.
_COMPILER_SERVICES = ("javax.annotation.processing.Processor", "com.sun.source.util.Plugin")


def classify(path: str) -> FileKind:
    """Returns a file's kind. The first source set in its path decides, such as `main` in src/main/java."""
    if _BUILD_LOGIC.search(path):
        return FileKind.OTHER
    if test_folder(path):
        return FileKind.TEST
    source_set = _SOURCE_SET.search(path)
    above_sources = path[: source_set.start() + 1] if source_set else f"{path.partition('/')[0]}/"
    if _NOT_PRODUCT.search(above_sources) or _DOCS.search(path):
        return FileKind.OTHER
    if source_set and _MAIN_SET.fullmatch(source_set[1]):
        return FileKind.CODE
    is_other_set = source_set and _OTHER_SET.fullmatch(source_set[1])
    return FileKind.CODE if path.endswith(SUFFIXES) and not is_other_set else FileKind.OTHER


def test_folder(path: str) -> str:
    """Returns the folder of tests that holds a file, such as core/src/test/, or an empty string."""
    if source_set := _SOURCE_SET.search(path):
        if _TEST_SET.fullmatch(source_set[1]):
            return path[: source_set.end()]
        if _MAIN_SET.fullmatch(source_set[1]):
            return ""
    folder = _TEST_FOLDER.search(path)
    return path[: folder.end()] if folder and not BUILD_FILE.search(path) else ""


def test_folders(paths: Iterable[str]) -> list[str]:
    """Returns the folders of tests among these paths, other than a folder of whole modules that is named `tests`."""
    paths = list(paths)
    builds = [path for path in paths if is_build_file(path)]
    folders = {test_folder(path) for path in paths if classify(path) == FileKind.TEST}
    return sorted(folder for folder in folders if not any(path.startswith(folder) for path in builds))


def is_build_file(path: str) -> bool:
    """Tells whether a file is a POM or one of Gradle's files, and not a test's fixture."""
    return bool(BUILD_FILE.search(path)) and not test_folder(path)


def protected_patterns(project: Project, plugin_builds: Iterable[str]) -> tuple[str, ...]:
    """Returns the patterns of the tests, and of the files other than build files that decide how they are run.

    `plugin_builds` are the folders of Gradle builds that make plug-ins for the project's own build.
    """
    paths = {*project.before, *project.after}
    folders = test_folders(paths)
    loose_tests = [path for path in paths if classify(path) == FileKind.TEST and not path.startswith(tuple(folders))]
    names = {posixpath.basename(path) for path in paths if classify(path) == FileKind.CODE}
    services = [f"**/META-INF/services/{name}" for name in _COMPILER_SERVICES if name not in names]
    return (*_ALWAYS_PROTECTED, *services, *literal_patterns([*folders, *sorted(loose_tests), *plugin_builds]))


def tests_for(files: Mapping[str, bytes], paths: Sequence[str], root: str) -> list[str]:
    """Returns the runnable test files under the folder `root` that are among `paths`, or that use one of `paths`."""
    sources = {
        path: read_text(files, path)
        for path in files
        if path.startswith(root) and path.endswith(SUFFIXES) and _is_compiled_test(path)
    }
    runnable = [path for path, text in sources.items() if _is_runnable(path, text)]
    chosen: set[str] = set()
    for path in paths:
        name = re.escape(PurePosixPath(path).stem)
        if path in runnable:
            chosen |= _with_subclasses({path}, sources)
        elif path in sources or (path.endswith(SUFFIXES) and classify(path) == FileKind.CODE):
            word = re.compile(rf"\b{name}(?:Tests?)?\b")
            users = {source for source, text in sources.items() if word.search(text)}
            # A test class that is among the paths shows better what a changed helper is for than all its users do.
            is_helper = path in sources and not _HAS_TESTS.search(sources[path])
            if not (is_helper and users.intersection(paths, runnable)):
                chosen |= _with_subclasses(users, sources)
        elif classify(path) == FileKind.TEST:
            module = posixpath.dirname(test_folder(path).rstrip("/"))
            nearby = [source for source in sources if source.startswith(module)]
            fixture = PurePosixPath("tests", path.removeprefix(test_folder(path)).removeprefix("resources/"))
            chosen |= _with_subclasses(set(tests_using_fixture(files, nearby, fixture)), sources)
    return sorted(chosen.intersection(runnable))


def _is_compiled_test(path: str) -> bool:
    folder = test_folder(path)
    # Maven's src/it holds whole projects, which a plug-in builds as fixtures.
    is_fixture = path.removeprefix(folder).startswith("resources") or "/src/" in path.removeprefix(folder)
    return classify(path) == FileKind.TEST and not is_fixture and not folder.endswith("Fixtures/")


def _is_runnable(path: str, text: str) -> bool:
    stem = PurePosixPath(path).stem
    name = re.escape(stem)
    is_abstract = re.search(rf"\b(?:abstract\s+(?:\w+\s+)?class|interface)\s+{name}\b", text)
    # A Kotlin file often has a base class and its subclasses.
    if is_abstract and path.endswith(".java"):
        return False
    inherits = re.search(rf"\bclass\s+{name}\b[^{{]{{0,200}}?(?:\bextends\b|\bimplements\b|:)", text)
    return bool(_HAS_TESTS.search(text) or (inherits and _TEST_NAME.fullmatch(stem)))


def _with_subclasses(paths: set[str], sources: Mapping[str, str]) -> set[str]:
    """Returns these test sources, and those that inherit from them, directly or not."""
    found = set(paths)
    newest = paths
    while newest:
        names = "|".join(re.escape(PurePosixPath(path).stem) for path in newest)
        inherits = re.compile(rf"(?:\bextends|\bimplements|\bclass\s[^{{\n]{{1,200}}:)\s+(?:{names})\b")
        newest = {path for path, text in sources.items() if path not in found and inherits.search(text)}
        found |= newest
    return found
