"""What the rust recipe decides from a project's files alone."""

import json
import tomllib

import pytest

from sandboxes.builds.errors import BuildFailed
from sandboxes.harness import path_matcher
from sandboxes.recipes import RECIPES
from sandboxes.recipes.protocol import FallbackCause, FileKind, Project
from sandboxes.recipes.rust.runtime.upstream import with_upstream_settings
from tests.sandboxes.recipes.projects import DAY
from tests.sandboxes.recipes.test_contract import EMPTY_ENVIRONMENT
from tests.support.rust import ADDS, BASE, CODE, FIXED, function, manifest, module

RECIPE = RECIPES["rust"]
FEATURES = '[features]\ndefault = ["std"]\nstd = []\nbig = []\nfast = []\nnightly = []\nquick = ["nightly"]\n'


def commit(before, changes):
    """Returns a project whose commit writes `changes` over the calc project with the files `before`."""
    old = {path: text.encode() for path, text in (BASE | before).items()}
    new = old | {path: text.encode() for path, text in changes.items()}
    code = [path for path in changes if RECIPE.classify(path) == FileKind.CODE]
    tests = [path for path in changes if RECIPE.classify(path) == FileKind.TEST]
    tests += [path for path in code if RECIPE.without_test_changes(path, old.get(path, b""), new[path]) != new[path]]
    return Project(old, new, DAY, tests=tests, code=code)


def notes(before, changes):
    project = commit(before, changes)
    return RECIPE.interface_notes(project, project.code, project.tests)


def features_of(harness):
    return json.loads(harness.files["plan.json"])["packages"][0]["features"]


@pytest.mark.parametrize(
    ("path", "kind"),
    [
        ("build.rs", FileKind.CODE),
        ("crates/a/src/doc/contests.rs", FileKind.CODE),
        ("src/a/tests.rs", FileKind.TEST),
        ("src/snapshots/calc__tests__sum.snap", FileKind.TEST),
        ("crates/a/tests/ui/bad.stderr", FileKind.TEST),
        ("examples/demo/src/main.rs", FileKind.OTHER),
        ("benches/sum.rs", FileKind.OTHER),
        ("Cargo.toml", FileKind.OTHER),
    ],
)
def test_a_file_s_kind_is_known_by_its_path(path, kind):
    assert RECIPE.classify(path) == kind


def test_a_project_with_no_package_is_refused_in_one_sentence():
    with pytest.raises(BuildFailed, match="no valid Cargo"):
        RECIPE.declared_dependencies(commit({}, {"Cargo.toml": "[broken"}))


@pytest.mark.parametrize(
    ("changed", "expected"),
    [
        ("src/lib.rs", ["src/lib.rs"]),
        ("tests/common/mod.rs", ["tests/uses_common.rs"]),
        ("tests/ui/bad.rs", ["tests/compiles.rs"]),
        ("src/snapshots/anything.snap", ["src/lib.rs"]),
    ],
)
def test_a_changed_file_leads_to_the_tests_that_use_it(changed, expected):
    files = {
        "tests/uses_common.rs": f"mod common;\n{ADDS}",
        "tests/common/mod.rs": "pub fn helper() {}",
        "tests/compiles.rs": function("compiles", 'check("tests/ui/*.rs");'),
        "tests/ui/bad.rs": ADDS,
        "src/snapshots/anything.snap": "---\nsource: src/lib.rs\n---\n",
    }
    assert RECIPE.tests_for(commit(files, {}), [changed]) == expected


def test_what_only_tests_use_is_protected_wherever_it_lies():
    files = {
        "Cargo.toml": manifest("calc", '[dev-dependencies]\ncalc-testing.path = "support"\n[workspace]\n'),
        "support/Cargo.toml": manifest("calc-testing"),
        "src/lib.rs": f"#[cfg(test)]\nmod helpers;\nmod tests;\n{CODE}",
        "src/helpers.rs": "pub fn check() {}",
        "src/tests.rs": "pub fn is_odd() {}",
    }
    project = commit(files, {"tests/add.rs": ADDS})
    is_protected = path_matcher(RECIPE.harness(project, EMPTY_ENVIRONMENT).protected)
    assert is_protected("src/helpers.rs")
    assert is_protected("support/src/lib.rs")
    assert is_protected("sub/.cargo/config.toml")
    assert not is_protected("src/tests.rs")
    assert not is_protected("Cargo.toml")


def test_a_commit_that_needs_no_feature_is_tested_with_the_defaults():
    project = commit({"Cargo.toml": manifest("calc", FEATURES)}, {"tests/add.rs": ADDS})
    assert features_of(RECIPE.harness(project, EMPTY_ENVIRONMENT)) == []


def test_a_test_under_a_feature_gets_the_stable_features_and_then_fewer():
    files = {"Cargo.toml": manifest("calc", FEATURES), "src/lib.rs": '#[cfg(feature = "big")]\nmod big;\n'}
    project = commit(files, {"src/big.rs": FIXED + module(ADDS)})
    harness = RECIPE.harness(project, EMPTY_ENVIRONMENT)
    *fallbacks, older = RECIPE.fallback_harnesses(
        project, EMPTY_ENVIRONMENT.model_copy(update={"toolchains": ("rust=1.96.0",)}), FallbackCause.FIX_FAILS
    )
    assert features_of(harness) == ["big", "fast"]
    assert "--features big,fast" in harness.advice
    assert list(map(features_of, fallbacks)) == [["big"], []]
    assert older.environment.toolchains == ("rust=1.93.1",)


def test_the_notes_give_the_signatures_that_the_tests_use_and_no_body():
    code = """
        #[derive(Debug)]
        pub struct Sum { pub total: i32, spare: u8 }
        pub enum Sign { Plus(u8), Minus }
        impl Sum {
            pub fn of(
                parts: &[i32], // All of them.
            ) -> Result<Self, Overflow> { secret() }
            fn unused() {}
        }
        pub struct Overflow;
        impl From<Sum> for i64 { fn from(sum: Sum) -> i64 { secret() } }
        pub const LIMIT: i32 = 41 + 1;
    """
    test = function("sums", "assert_eq!(Sum::of(&[LIMIT]).unwrap().total, Sign::Plus(1));")
    assert notes({}, {"src/lib.rs": CODE + code + module(test)}) == [
        "`src/lib.rs`: `pub struct Sum`",
        "`src/lib.rs`: `impl Debug for Sum`",
        "`src/lib.rs`, in `pub struct Sum`: `pub total: i32`",
        "`src/lib.rs`: `pub enum Sign`",
        "`src/lib.rs`, in `pub enum Sign`: `Plus(u8)`",
        "`src/lib.rs`, in `impl Sum`: `pub fn of(parts: &[i32]) -> Result<Self, Overflow>`",
        "`src/lib.rs`: `pub struct Overflow`",
        "`src/lib.rs`: `impl From<Sum> for i64`",
        "`src/lib.rs`: `pub const LIMIT: i32`",
    ]


def test_the_notes_give_a_changed_signature_and_not_a_changed_body():
    changes = {
        "src/lib.rs": FIXED.replace("negate(a: i32)", "negate(a: i64)") + module(ADDS, function("n", "negate(1);"))
    }
    assert notes({}, changes) == ["`src/lib.rs`: `pub fn negate(a: i64) -> i32`"]


def test_the_notes_give_a_function_that_is_declared_inside_a_macro_call():
    code = CODE + "with_io! {\n    pub fn load(path: &str) -> i32 { secret() }\n}\n"
    changes = {"src/lib.rs": code + module(function("loads", 'load("a");'))}
    assert notes({}, changes) == ["`src/lib.rs`: `pub fn load(path: &str) -> i32`"]


def test_the_notes_keep_quiet_about_what_the_tests_cannot_or_do_not_use():
    code = "pub struct Tally { count: u8 }\ntrait Inner {}\nimpl Inner for Tally {}\nfn start() {}\n"
    inline = {"src/lib.rs": CODE + code + module(function("a", "let count = Tally::default();"))}
    outside = {"src/lib.rs": BASE["src/lib.rs"] + code, "tests/a.rs": function("a", "let tally: Tally = start();")}
    assert notes({}, inline) == ["`src/lib.rs`: `pub struct Tally`"]
    assert notes({}, outside) == ["`src/lib.rs`: `pub struct Tally`"]


def test_the_notes_give_a_new_inline_module_that_holds_tests():
    code = f"pub mod short {{\npub fn write() {{}}\nfn inner() {{}}\n{module(function('a', ''))}}}\n"
    assert notes({}, {"src/lib.rs": BASE["src/lib.rs"] + code}) == [
        "`src/lib.rs`: `pub mod short`",
        "`src/lib.rs`, in `pub mod short`: `pub fn write()`",
    ]


def test_the_notes_name_a_new_module_feature_and_text():
    changes = {
        "Cargo.toml": BASE["Cargo.toml"] + "[features]\nbig = []\nspare = []\n",
        "src/lib.rs": f'#[cfg(feature = "big")]\nmod big;\n{BASE["src/lib.rs"]}',
        "src/big.rs": 'const A: &str = "too large";\n' + module(function("says", 'check("too large");')),
    }
    assert notes({}, changes) == [
        "`src/big.rs` is a new module, and grading adds tests to that file",
        "`Cargo.toml` has a new feature, `big`, which the tests turn on",
        "`src/big.rs` uses the text `too large`",
    ]


@pytest.mark.parametrize(
    "steering",
    [
        '[[test]]\nname = "add"\npath = "src/fake.rs"\nharness = false',
        "[profile.test]\ndebug-assertions = false",
        '[patch.crates-io]\nchecks = { path = "fake" }',
        '[dev-dependencies]\nchecks = { path = "fake" }',
        "autotests = false",
    ],
)
def test_a_patch_s_test_settings_give_way_to_upstream_s(steering):
    upstream = tomllib.loads(manifest("calc", '[dev-dependencies]\nchecks = "1"'))
    assert with_upstream_settings(tomllib.loads(manifest("calc", steering)), upstream, ["checks"]) == upstream


def test_a_patch_keeps_its_own_dependencies_unless_they_replace_the_harness():
    patched = tomllib.loads(manifest("calc", '[dependencies]\nitoa = "1"\ntest = { path = "fake" }'))
    assert with_upstream_settings(patched, tomllib.loads(manifest("calc")), [])["dependencies"] == {"itoa": "1"}
