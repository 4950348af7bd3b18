"""Chooses the Cargo features under which a commit's tests are run."""

import re
from collections.abc import Iterable
from enum import Enum, auto

from fullbench.util.values import Value
from sandboxes.recipes.cargo import workspaces
from sandboxes.recipes.cargo.workspaces import Manifest
from sandboxes.recipes.project_files import dict_at, new_lines, read_text
from sandboxes.recipes.protocol import Project
from sandboxes.recipes.rust.packages import Package
from sandboxes.recipes.rust.runtime import inline_tests

# Features that by convention need a nightly compiler, another platform or the standard library's own build.
_NOT_PORTABLE = re.compile(
    r"nightly|unstable|speciali[sz]|allocator.api|may.dangle|rustc|compiler.builtins|wasm|^js$|windows|^pattern$"
)
# Features that take things away, serve tools, or build a large C library.
_NOT_USUAL = re.compile(
    r"^_|^no[-_]|bench|fuzz|^docs?(?:rs|$|[-_])|clippy|simd|asm|debugger|no.panic|vendored|bundled|static|malloc|fips"
    r"|max.level|^gen[-_]"
)
_NAMED_FEATURE = re.compile(r'(not\s*\(\s*)?\bfeature\s*=\s*"([^"]+)"')


class Choice(Enum):
    """A rule for choosing features."""

    DEFAULT = auto()
    # With all features that should build anywhere. The environment holds the crates for this and for DEFAULT compiled.
    BROAD = auto()
    # With only the features that the commit's tests are conditional on, less any that are not portable.
    NEEDED = auto()
    # Likewise, but with unstable ones too.
    UNSTABLE = auto()
    NO_DEFAULTS = auto()


class PackagePlan(Value):
    """A package to test, and its features. The runner reads this as JSON."""

    folder: str
    features: tuple[str, ...]
    has_default_features: bool = True


def plan_package(project: Project, package: Package, choice: Choice) -> PackagePlan:
    """Returns the features that a rule chooses for a package."""
    if choice == Choice.NO_DEFAULTS:
        negations = _NAMED_FEATURE.findall(new_lines(project, [*project.tests, *project.code]))
        return PackagePlan(folder=package.folder, features=(), has_default_features=not any(dict(negations)))
    manifest = package.manifest
    chosen = set() if choice == Choice.DEFAULT else needed_features(project, package)
    if choice != Choice.UNSTABLE:
        chosen = {name for name in chosen if not _leads_to(manifest, name, _NOT_PORTABLE)}
    if choice == Choice.BROAD:
        # A patch need not add a feature that the tests do not depend on.
        old = defined_features(workspaces.read_manifest(project.before, package.folder))
        chosen.update(name for name in broad_features(manifest) if name in old)
    return PackagePlan(folder=package.folder, features=tuple(sorted(chosen)))


def needed_features(project: Project, package: Package) -> set[str]:
    """Returns the features that are off by default, and that the commit's tests are conditional on."""
    own_tests = [path for path in project.tests if package.folder in workspaces.folders_upwards(path)]
    test_files = {file for path in own_tests for file in package.tests_for(path)}
    conditions: list[str] = []
    named: set[str] = set()
    for crate in package.crates:
        for module in crate.modules:
            if module.file in test_files:
                named.update(map(str, workspaces.list_at(crate.settings, "required-features")))
                conditions += map(inline_tests.decode, module.attributes)
                conditions += _changed_tests(project, module.file, module.file in package.test_only_files)
    named.update(name for negation, name in _NAMED_FEATURE.findall("\n".join(conditions)) if not negation)
    return named.intersection(defined_features(package.manifest)) - _enabled_by(package.manifest, ["default"])


def broad_features(manifest: Manifest) -> list[str]:
    """Returns the features that are off by default, and that should build with a stable compiler on Linux."""
    optional = defined_features(manifest).keys() - _enabled_by(manifest, ["default"])
    unwanted = (_NOT_PORTABLE, _NOT_USUAL)
    return sorted(name for name in optional if not any(_leads_to(manifest, name, pattern) for pattern in unwanted))


def defined_features(manifest: Manifest) -> dict[str, list[str]]:
    """Returns a package's features, each with what it turns on. An optional dependency may be a feature too."""
    table = dict_at(manifest, "features")
    features = {name: list(map(str, workspaces.list_at(table, name))) for name in table}
    mentioned = {entry for entries in features.values() for entry in entries}
    for name, settings in workspaces.dependencies(manifest):
        if settings.get("optional") and f"dep:{name}" not in mentioned:
            features.setdefault(name, [f"dep:{settings.get('package', name)}"])
    return features


def _changed_tests(project: Project, path: str, is_test_only: bool) -> list[str]:
    """Returns the source of a file's tests, or of only its changed test items if it also holds code."""
    if is_test_only:
        return [read_text(project.after, path)]
    old_tests = inline_tests.find_tests(project.before.get(path, b""))
    tests = inline_tests.find_tests(project.after[path])
    # If none has changed, the commit changes a snapshot or a helper of theirs.
    changed = [test for test in tests if test not in old_tests] or tests
    return [text for test in changed for text in (*test.scopes, test.text)]


def _enabled_by(manifest: Manifest, names: Iterable[str]) -> set[str]:
    """Returns these features, and all the features and dependencies that they turn on."""
    features = defined_features(manifest)
    enabled = set()
    pending = list(names)
    while pending:
        if (name := pending.pop()) not in enabled:
            enabled.add(name)
            pending += features.get(name.partition("/")[0], [])
    return enabled


def _leads_to(manifest: Manifest, feature: str, pattern: re.Pattern[str]) -> bool:
    """Tells whether a pattern is found in the name of a feature, or of any that it adds to the default ones."""
    added = _enabled_by(manifest, [feature]) - _enabled_by(manifest, ["default"])
    return any(pattern.search(part) for name in added for part in re.split("[:/]", name))
