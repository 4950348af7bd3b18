"""Choosing a compiler, reading workspaces, and filtering a crate index."""

import json
import random
import tomllib
from datetime import date

import pytest

from sandboxes.recipes.cargo import crates, toolchain, workspaces
from sandboxes.recipes.cargo.runtime.index_relay import Relay, ReleaseFilter, download_url
from sandboxes.recipes.cargo.runtime.toml_text import write_toml
from tests.support.rust import manifest, serving_crates


def tree(files):
    return {path: text.encode() for path, text in files.items()}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, toolchain.DEFAULT_TOOLCHAIN),
        ({"rust-toolchain": "stable\n"}, toolchain.DEFAULT_TOOLCHAIN),
        ({"rust-toolchain": "1.80\n"}, "rust=1.80.1"),
        ({"rust-toolchain": "1.40.0\n"}, "rust=1.68.2"),
        ({"rust-toolchain.toml": '[toolchain]\nchannel = "1.84.0"'}, "rust=1.84.0"),
        ({"rust-toolchain.toml": '[toolchain]\nchannel = "nightly-2025-03-01"'}, "rust=1.86.0"),
        ({"Cargo.toml": manifest("calc", 'rust-version = "1.60"')}, toolchain.DEFAULT_TOOLCHAIN),
        ({"Cargo.toml": manifest("calc", 'rust-version = "1.140"')}, "rust=1.140.0"),
    ],
)
def test_the_compiler_is_the_pinned_one_and_never_too_old(files, expected):
    assert toolchain.choose_toolchain(tree(files)) == expected


def test_the_compiler_of_a_day_is_the_last_one_released():
    assert toolchain.toolchain_of_day({}, date(2025, 2, 19)) == "rust=1.84.0"
    assert toolchain.toolchain_of_day({}, date(2025, 2, 20)) == "rust=1.85.1"


def test_a_project_s_cfg_flags_are_kept_and_its_linker_flags_are_not():
    config = '[build]\nrustflags = ["--cfg", "calc_unstable", "-C", "link-arg=-fuse-ld=mold"]'
    variables = toolchain.build_variables(tree({".cargo/config.toml": config}))
    assert variables["RUSTFLAGS"] == "--cap-lints=warn --cfg=calc_unstable"


def test_a_workspace_has_its_listed_members_and_their_path_dependencies():
    files = {
        "rust/Cargo.toml": '[workspace]\nmembers = ["crates/*"]\nexclude = ["crates/old"]',
        "rust/crates/a/Cargo.toml": manifest("a", '[dependencies]\nb.path = "../../b"\nc.path = "../../../c"'),
        "rust/crates/a/sample/Cargo.toml": manifest("sample"),
        "rust/crates/old/Cargo.toml": manifest("old"),
        "rust/b/Cargo.toml": manifest("b"),
        "c/Cargo.toml": manifest("c"),
    }
    workspace = workspaces.read_workspace(tree(files), "rust/crates/a")
    assert workspace.folder == "rust"
    assert workspace.members == ("rust/b", "rust/crates/a")
    assert "c" in workspace.manifests


def test_a_skeleton_does_not_change_with_a_package_s_targets_or_description():
    plain = crates.read_skeleton(tree({"Cargo.toml": manifest("calc")}))
    more = 'description = "Sums"\n[[test]]\nname = "secret"\n'
    assert crates.read_skeleton(tree({"Cargo.toml": manifest("calc", more), "src/lib.rs": "fn a() {}"})) == plain


def test_written_toml_reads_back_the_same():
    rng = random.Random(0)

    def text():
        return "".join(rng.choices("a.\"'\\\n\t\0\x7f é😀[]=#", k=rng.randrange(5)))

    def value(depth):
        if depth and rng.random() < 0.5:
            members = [value(depth - 1) for _ in range(rng.randrange(4))]
            return rng.choice([members, {text(): member for member in members}])
        return rng.choice([text(), True, False, -3, 1.5])

    for _ in range(500):
        tables = {text(): value(3) for _ in range(3)}
        assert tomllib.loads(write_toml(tables)) == tables


STRICT = ReleaseFilter("2026-03-01T12:00:00+00:00", frozenset({"dep 9.0.0"}), {"calc": "0.2.0"}, "1.90.0")


@pytest.mark.parametrize(
    ("release", "is_offered"),
    [
        ({"name": "dep", "vers": "1.0.0", "pubtime": "2026-03-01T11:59:59Z"}, True),
        ({"name": "dep", "vers": "1.0.0", "pubtime": "2026-03-01T12:00:01Z"}, False),
        ({"name": "dep", "vers": "9.0.0", "pubtime": "2027-01-01T00:00:00Z"}, True),
        ({"name": "dep", "vers": "1.0.0", "rust_version": "1.90"}, True),
        ({"name": "dep", "vers": "1.0.0", "rust_version": "1.100"}, False),
        ({"name": "calc", "vers": "0.1.9"}, True),
        ({"name": "calc", "vers": "0.2.0"}, False),
    ],
)
def test_only_releases_from_before_the_commit_are_offered(release, is_offered):
    assert bool(STRICT.apply(json.dumps(release).encode())) == is_offered


def test_a_yanked_release_is_offered_only_by_the_lenient_filter():
    line = json.dumps({"name": "dep", "vers": "1.0.0", "yanked": True}).encode()
    assert json.loads(STRICT.apply(line))["yanked"]
    assert not json.loads(STRICT._replace(rust_version="").apply(line))["yanked"]


def test_a_crate_s_url_follows_the_index_s_template():
    assert download_url("https://example.org/crates", "Calc", "1.0.0", "ab").endswith("/crates/Calc/1.0.0/download")
    assert download_url("/{lowerprefix}/{crate}-{version}", "Calc", "1.0.0", "ab") == "/ca/lc/Calc-1.0.0"


@pytest.mark.integration
def test_the_relay_logs_in_to_a_private_index_from_the_netrc_file(monkeypatch, tmp_path):
    (tmp_path / "netrc").write_text("machine localhost login reader password made-up\n")
    with serving_crates(login="reader:made-up") as index:
        index.publish("kept", "1.0.0", "")
        monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
        monkeypatch.setenv("FULLBENCH_CARGO_URL", f"sparse+{index.url}/")
        monkeypatch.setenv("no_proxy", "localhost")
        with Relay() as relay:
            assert json.loads(relay.answer("/ke/pt/kept"))["vers"] == "1.0.0"
            assert relay.answer("/download/kept/1.0.0/ab").startswith(b"\x1f\x8b")
