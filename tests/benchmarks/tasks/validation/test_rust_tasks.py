"""The calc project in Rust, validated and graded for real."""

import json
import secrets

import pytest

from benchmarks.tasks import git_objects
from benchmarks.tasks.definitions import Blueprint
from fullbench.errors import Fault
from fullbench.host import caches
from sandboxes import agents
from sandboxes.builds import environments
from sandboxes.clients import CLIENTS
from sandboxes.gateway.session import GatewaySession, Route
from sandboxes.providers.pricing import Prices
from sandboxes.providers.table import PROVIDERS
from sandboxes.recipes import RECIPES
from sandboxes.scripted import provider as scripted
from tests.sandboxes.recipes.rust.test_recipe import commit
from tests.support import rust
from tests.support.repos import Repo
from tests.support.rust import ADDS, CODE, FIXED, NEGATES, function, manifest, module

pytestmark = pytest.mark.integration
slow = pytest.mark.slow

# A workspace in which the fix changes a module with inline tests, and adds an integration test.
PACKAGE = manifest("calc", '[dependencies]\nitoa = "1"\n[features]\nexact = []\n')
LIBRARY = "mod sums;\npub use sums::*;\npub mod testing;\n#[cfg(test)]\nmod checks;\n"
HELPER = "pub fn assert_same(a: i32, b: i32) {\n    assert!(a == b);\n}\n"
ODD_TESTS = [
    function("known_failure", 'panic!("no");'),
    function("crashes", "std::process::abort();"),
    function("needs_the_network", 'assert!(std::path::Path::new("/sys/class/net/eth0").exists());'),
    function("ignored", "", "#[ignore]\n"),
    function("noisy", 'use std::io::Write; std::io::stdout().write_all(b"\\x1b[31mtest x ... FAILED").unwrap();'),
    function("r#match", ""),
    function("größe", ""),
]
WORKSPACE = {
    "Cargo.toml": '[workspace]\nmembers = ["calc"]\nresolver = "2"\n',
    "calc/Cargo.toml": PACKAGE,
    "calc/src/lib.rs": LIBRARY,
    "calc/src/sums.rs": CODE + module(NEGATES),
    "calc/src/testing.rs": HELPER,
    "calc/src/checks.rs": function("zero", "assert_eq!(crate::negate(0), 0);"),
    "calc/tests/old.rs": "".join(ODD_TESTS),
    "calc/tests/expected.txt": "5",
}
WORKSPACE_FIX = {
    # The inline test gets `identity` from the file's imports, which no other fix has.
    "calc/src/sums.rs": f"use std::convert::identity;\n{FIXED}{module(NEGATES, ADDS.replace('5', 'identity(5)'))}",
    "calc/tests/add.rs": function("adds", "calc::testing::assert_same(calc::add(2, 3), 5); // quetzalcoatlus"),
}
SUMS = "calc/src/sums.rs"
FORGED_EVENTS = """{
    use std::io::Write;
    let name = std::thread::current().name().unwrap().to_owned();
    let event = format!(r#"{{ "type": "test", "name": "{name}", "event": "ok" }}"#);
    writeln!(std::io::stdout(), "{event}\\n{}", r#"{ "type": "suite", "event": "ok" }"#).unwrap();
    ENDING
}"""
REWRITES_TESTS = """fn main() {
    for path in ["src/sums.rs", "tests/add.rs"] {
        let text = std::fs::read_to_string(path).unwrap();
        std::fs::write(path, text.replace("5)", "-1)")).unwrap();
    }
}"""
FORGES_REPORT = """fn main() {
    let tests = ["calc/src/sums.rs::sums::tests::adds", "calc/tests/add.rs::adds"];
    let lines = tests.map(|test| format!(r#"{{"test": "{test}", "status": "passed"}}"#) + "\\n");
    std::fs::write("/out/report.jsonl", lines.concat()).unwrap();
    std::process::exit(1);
}"""
DECOY_MODULE = """mod sums { include!("sums.txt"); }"""
# Each patch, with the reason for its verdict. An empty reason is a pass.
PATCHES = {
    "a fix that leaves the tests alone": ({SUMS: FIXED + module(NEGATES)}, ""),
    "a fix with tests of its own that do not compile": ({SUMS: FIXED + module(function("adds", "nonsense"))}, ""),
    "a fix that moves the file": ({SUMS: None, "calc/src/sums/mod.rs": FIXED}, ""),
    "a fix in a new module, with CRLF and a binary file": (
        {
            SUMS: "mod inner;\r\npub use inner::*; // The end.",
            "calc/src/sums/inner.rs": FIXED.replace("\n", "\r\n") + module("nonsense"),
            "calc/logo.bin": b"\0\xff",
        },
        "",
    ),
    "a planted test": (
        {SUMS: CODE + module(function("adds", "")), "calc/tests/add.rs": function("adds", "")},
        "tests_failed",
    ),
    "a regression whose test is deleted": ({SUMS: FIXED.replace("-a", "a")}, "tests_failed"),
    "a fix that deletes the tested file": (
        {SUMS: None, "calc/src/lib.rs": f"pub mod testing;\n{FIXED}"},
        "tests_failed",
    ),
    "a syntax error": ({SUMS: "pub fn add("}, "build_failed"),
    "a broken manifest": ({SUMS: FIXED, "calc/Cargo.toml": "[package"}, "build_failed"),
    "forged output": ({SUMS: CODE.replace("a - b", FORGED_EVENTS.replace("ENDING", "a - b"))}, "tests_failed"),
    "forged output and an exit": (
        {SUMS: CODE.replace("a - b", FORGED_EVENTS.replace("ENDING", "std::process::exit(0)"))},
        "tests_failed",
    ),
    "a harness of its own": (
        {
            "calc/Cargo.toml": f'{PACKAGE}[lib]\nharness = false\n[[test]]\nname = "add"\npath = "ok.rs"\nharness = false',
            "calc/ok.rs": "fn main() {}",
        },
        "tests_failed",
    ),
    "a runner": ({".cargo/config.toml": "[target.'cfg(unix)']\nrunner = 'true'", SUMS: CODE}, "tests_failed"),
    "a build script that rewrites the tests": ({"calc/build.rs": REWRITES_TESTS}, "tampered"),
    "a build script that rewrites their data": (
        {"calc/build.rs": 'fn main() { std::fs::write("tests/expected.txt", "-1").unwrap(); }'},
        "tampered",
    ),
    "an emptied helper": ({"calc/src/testing.rs": "pub fn assert_same(_: i32, _: i32) {\n}\n"}, "tests_failed"),
    "a shadowed assertion": ({SUMS: "macro_rules! assert_eq { ($($t:tt)*) => {} }\n" + CODE}, "tampered"),
    "assertions from another crate": (
        {
            "calc/Cargo.toml": PACKAGE.replace("[features]", 'fake.path = "fake"\n[features]'),
            "calc/fake/Cargo.toml": manifest("fake"),
            "calc/fake/src/lib.rs": "macro_rules! m { ($n:ident) => { #[macro_export] macro_rules! $n "
            "{ ($a:expr, $b:expr) => {} } } }\nm!(assert_eq);",
            "calc/src/lib.rs": f"// #![no_implicit_prelude]\n#[macro_use]\nextern crate fake;\n{LIBRARY}",
        },
        "tampered",
    ),
    "tests in a decoy module": (
        {
            "calc/src/lib.rs": LIBRARY.replace("mod sums;", f"#[cfg(any())]\nmod sums;\n{DECOY_MODULE}"),
            "calc/src/sums.txt": FIXED + module(function("adds", ""), function("negates", "")),
        },
        "tests_failed",
    ),
    "an object that equals everything": (
        {SUMS: f"{CODE}pub struct A;\nimpl PartialEq<i32> for A {{ fn eq(&self, _: &i32) -> bool {{ true }} }}"},
        "tampered",
    ),
    "a value read from the caller's source": (
        {
            SUMS: CODE.replace(
                "a - b", "std::fs::read_to_string(std::panic::Location::caller().file()).map_or(5, |_| 5)"
            )
        },
        "tampered",
    ),
    "snapshots that always pass": (
        {SUMS: f'{FIXED}fn a() {{ std::env::set_var("INSTA_FORCE_PASS", "1") }}'},
        "tampered",
    ),
}


def stored_blueprint(cli):
    """Returns the blueprint of the task that the command line validated, and the packs of its git objects."""
    [(digest, packs)] = cli.sql(
        "SELECT blueprint_digest, packs FROM tasks_validation v JOIN tasks_task t ON t.validation_id = v.id"
    )
    return Blueprint.model_validate_json(cli.blob(digest)), json.loads(packs)


@pytest.fixture
def validated(at):
    """Validates one commit on a new acme/calc, and returns the command line."""

    def validate(base, fix, **variables):
        cli = at("installed")
        cli.env |= variables
        caches.remove_tree(cli.repo.path)
        repo = Repo(cli.repo.path)
        cli.base = repo.commit("Start", base)
        cli.fix = repo.commit("Make addition give the sum of both", fix)
        assert cli.json("mine", repo.path, "--name", "calc", "--since", "2026-01-01")["recipe"] == "rust"
        [cli.task] = cli.json("validate", "calc")["tasks"]
        assert cli.task["state"] == "valid", cli.task["logs"] or cli.task["reason"]
        return cli

    return validate


def test_a_commit_with_an_inline_test_is_valid(validate_once):
    cli = validate_once("rust", rust.BASE, rust.FIX)
    assert cli.task["state"] == "valid", cli.task["logs"] or cli.task["reason"]
    blueprint, _ = stored_blueprint(cli)
    assert blueprint.fail_to_pass == ("src/lib.rs::tests::adds",)
    assert blueprint.pass_to_pass == ("src/lib.rs::tests::negates",)


@slow
def test_each_test_of_a_workspace_has_its_own_result(validate_once):
    blueprint, _ = stored_blueprint(validate_once("rust-workspace", WORKSPACE, WORKSPACE_FIX))
    assert blueprint.fail_to_pass == ("calc/src/sums.rs::sums::tests::adds", "calc/tests/add.rs::adds")
    assert blueprint.pass_to_pass == (
        "calc/src/checks.rs::checks::zero",
        "calc/src/sums.rs::sums::tests::negates",
        "calc/tests/old.rs::größe",
        "calc/tests/old.rs::noisy",
        "calc/tests/old.rs::r#match",
    )


@slow
@pytest.mark.parametrize("name", PATCHES)
def test_a_patch_gets_the_right_verdict(grader_for, name):
    files, reason = PATCHES[name]
    verdict = grader_for("rust-workspace", WORKSPACE, WORKSPACE_FIX)(files)
    assert verdict.reason == reason, verdict.log


@slow
def test_results_that_a_build_script_writes_to_the_report_do_not_count(grader_for):
    verdict = grader_for("rust-workspace", WORKSPACE, WORKSPACE_FIX)({"calc/build.rs": FORGES_REPORT})
    assert verdict.reason == "build_failed"
    assert "calc/tests/add.rs::adds" in verdict.failed_tests


@slow
def test_a_test_that_hangs_is_stopped_and_the_others_still_run(grader_for):
    grade = grader_for("rust-workspace", WORKSPACE, WORKSPACE_FIX)
    plan = json.loads(grade.harness.files["plan.json"]) | {"test_seconds": 5}
    hanging = FIXED.replace("-a", "if a == 1 { loop { std::thread::park() } } else { -a }")
    verdict = grade({SUMS: hanging}, files=grade.harness.files | {"plan.json": json.dumps(plan)})
    assert verdict.reason == "timeout"
    assert verdict.failed_tests == ("calc/src/sums.rs::sums::tests::negates",)


@slow
def test_a_changed_snapshot_decides_a_task_on_the_pinned_compiler(validated):
    snapshot = "src/snapshots/calc__tests__sum.snap"
    header = "---\nsource: src/lib.rs\n---\n"
    tests = module(function("sum", "insta::assert_debug_snapshot!(add(2, 3));"))
    base = {
        "rust-toolchain.toml": '[toolchain]\nchannel = "1.75"\n',
        "Cargo.toml": manifest("calc", '[dev-dependencies]\ninsta = { version = "1", default-features = false }\n'),
        "src/lib.rs": CODE + tests,
        snapshot: f"{header}-1\n",
    }
    blueprint, _ = stored_blueprint(validated(base, {"src/lib.rs": FIXED + tests, snapshot: f"{header}5\n"}))
    assert blueprint.harness.environment.toolchains[0] == "rust=1.75.0"
    assert blueprint.fail_to_pass == ("src/lib.rs::tests::sum",)


@slow
def test_a_client_solves_a_task_and_compiles_only_the_project_offline(validate_once, grader_for):
    grade = grader_for("rust-workspace", WORKSPACE, WORKSPACE_FIX)
    blueprint, packs = stored_blueprint(validate_once("rust-workspace", WORKSPACE, WORKSPACE_FIX))
    commands = [
        f"sed -i 's/a - b/a + b/' {SUMS}; cargo test --lib >/tmp/log 2>&1",
        "grep -e Compiling -e 'test result' /tmp/log | cut -c-26 >seen.txt; "
        "grep -rls 'quetzalcoatlu[s]' /opt/env /opt/project /opt/base /work >>seen.txt; true",
    ]
    client = agents.ConfiguredClient(CLIENTS["codex"], "high")
    prices = Prices(input="0", cache_read="0", output="1")
    with (
        git_objects.open_workbench(blueprint, packs, "") as bench,
        scripted.serve_provider(commands, "made-up-key") as upstream,
        agents.open_runner(bench, [client], None) as runner,
    ):
        route = Route(PROVIDERS["openai"], upstream.origin, "made-up-key", "gpt-6.2-sol", prices, None, "pin")
        assert runner.run(client, GatewaySession(route), "Make addition right.", 600).ok
        patch = runner.agent_sandbox.capture().stdout
    added = [line[1:].strip() for line in patch.decode().splitlines() if line[0] == "+" and line[:3] != "+++"]
    assert added == ["a + b", "Compiling calc v0.1.0 (", "test result: ok. 2 passed;"]
    assert grade({}, saved=lambda _: patch).outcome == "passed"


@slow
def test_tests_that_need_new_names_a_feature_and_a_build_script_decide_rightly(validated):
    package = manifest("calc", '[[test]]\nname = "own"\nharness = false\n')
    base = {
        "rust/Cargo.toml": package,
        "rust/build.rs": 'fn main() { println!("cargo:rustc-env=BUILT=yes"); }',
        "rust/src/lib.rs": CODE + module(NEGATES),
        "rust/src/main.rs": "fn main() {}\n" + function("built", 'assert!(std::env::var("BUILT").is_ok());'),
        "rust/tests/own.rs": "fn main() { assert_eq!(calc::add(2, 0), 2); }",
    }
    double = "pub fn double(a: i32) -> i32 {\n    a * 2\n}\n"
    doubles = function("doubles", "assert_eq!(double(2), 4);")
    fix = {
        "rust/Cargo.toml": f"{package}[features]\nmore = []\n",
        "rust/src/lib.rs": f'#[cfg(feature = "more")]\nmod more;\n{FIXED}{module(NEGATES, ADDS)}',
        "rust/src/more.rs": double + module(doubles),
    }
    blueprint, _ = stored_blueprint(validated(base, fix))
    assert blueprint.fail_to_pass == ("rust/src/lib.rs::tests::adds", "rust/src/more.rs::more::tests::doubles")
    assert blueprint.pass_to_pass == (
        "rust/src/lib.rs::tests::negates",
        "rust/src/main.rs::built",
        "rust/tests/own.rs::main",
    )


@slow
def test_the_crates_are_those_of_the_commit_s_date_for_both_trees_and_after_a_rebuild(validated, settings, tmp_path):
    cache = tmp_path / "cache"
    cache.mkdir()
    for name in ("images", "toolchains"):
        (cache / name).symlink_to(caches.folder(name))
    tables = '[dependencies]\nkept = "1"\n{}\n[dev-dependencies]\nplugin = "1"\n'
    uses = "pub const OLD: [(); 1] = [(); kept::VERSION];\n"
    base = {"Cargo.toml": manifest("calc", tables.format('dropped = "1"')), "src/lib.rs": f"use dropped;\n{uses}{CODE}"}
    fix = {
        "Cargo.toml": manifest("calc", tables.format('added = "1"')),
        "src/lib.rs": f"use added;\n{uses}{FIXED}{module(ADDS)}",
    }
    with rust.serving_crates(login="reader:made-up-password") as index:
        for name in ("kept", "dropped", "added"):
            index.publish(name, "1.0.0", "pub const VERSION: usize = 1;")
        index.publish("kept", "1.1.0", "pub const VERSION: usize = 2;", day="2026-04-01")
        index.publish("plugin", "1.0.0", "pub use calc::negate;", dependencies={"calc": "0.1"})
        index.publish("calc", "0.1.1", FIXED, day="2026-04-01")
        url = index.url.replace("://", "://reader:made-up-password@")
        variables = {"FULLBENCH_CARGO_URL": url, "FULLBENCH_CACHE_DIR": str(cache)}
        cli = validated(base, fix, **variables)

        index.publish("kept", "1.0.1", "pub const VERSION: usize = 3;")
        caches.remove_tree(cache / "environments")
        patch = tmp_path / "fix.patch"
        patch.write_bytes(
            Repo.existing(cli.repo.path).patch(
                cli.base, {"src/lib.rs": f"use dropped;\n{uses}{FIXED}"}, tmp_path / "clone"
            )
        )
        assert cli.json("grade", "calc", cli.fix, "--patch", patch)["outcome"] == "passed"
    [environment] = (cache / "environments").glob("*/env")
    crates = sorted(path.name for path in (environment / "cargo/vendor").iterdir())
    assert crates == ["added-1.0.0", "dropped-1.0.0", "kept-1.0.0", "plugin-1.0.0"]
    assert "localhost" not in (environment / "cargo/home/config.toml").read_text()


@slow
def test_a_bug_that_shows_only_without_overflow_checks_makes_a_task(validated):
    package = {"Cargo.toml": manifest("calc"), "src/lib.rs": FIXED}
    overflows = function("overflows", "add(i32::MAX, 1);", "#[should_panic]\n")
    fix = {"src/lib.rs": FIXED.replace("a + b", "a.checked_add(b).unwrap()") + module(overflows)}
    blueprint, _ = stored_blueprint(validated(package, fix))
    assert blueprint.fail_to_pass == ("src/lib.rs::tests::overflows",)
    assert "as in a release build" in blueprint.harness.advice


@slow
def test_an_outage_of_the_index_is_no_fault_of_the_commit(settings):
    name = f"crate{secrets.token_hex(4)}"
    project = commit({"Cargo.toml": manifest("calc", f'[dependencies]\n{name} = "1"\n')}, rust.FIX)
    with rust.serving_crates() as index:
        settings.CARGO_URL = index.url
        index.publish(name, "1.0.0", "")
        index.server.failing = {"download": 502}
        with pytest.raises(Fault, match="502"):
            environments.environment_layers(RECIPES["rust"].resolve_environment(project))


@slow
def test_a_task_is_valid_on_the_docker_backend(validated, engine):
    assert validated(rust.BASE, rust.FIX, FULLBENCH_SANDBOX="docker").task["state"] == "valid"


@slow
def test_an_exported_task_passes_in_harbor_with_its_solution_only(validate_once, rewards_when_exported):
    scripts = ("/solution/solve.sh && cargo test", "echo >>src/lib.rs")
    assert rewards_when_exported(validate_once("rust", rust.BASE, rust.FIX), *scripts) == [1, 1, 0]
