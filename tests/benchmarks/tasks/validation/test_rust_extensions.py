"""Python projects whose extension is written in Rust, where the fix changes only Rust and adds a crate."""

import shutil

import pytest

from tests.support.calc import check
from tests.support.cli import Cli

pytestmark = [pytest.mark.integration, pytest.mark.slow]

CARGO = """[package]
name = "calc"
version = "0.1.0"
edition = "2021"
[lib]
crate-type = ["cdylib"]
[dependencies]
pyo3 = "0.25"
"""
CODE = """use pyo3::prelude::*;

#[pyfunction]
fn add(a: i64, b: i64) -> String { (a - b).to_string() }

#[pymodule]
fn calc(module: &Bound<'_, PyModule>) -> PyResult<()> { module.add_function(wrap_pyfunction!(add, module)?) }
"""
FIXED = CODE.replace("(a - b).to_string()", "itoa::Buffer::new().format(a + b).into()")
PROJECT = '[project]\nname = "calc"\nversion = "0.1.0"\n[build-system]\n'
BACKENDS = {
    "maturin": 'requires = ["maturin"]\nbuild-backend = "maturin"\n[tool.maturin]\nfeatures = ["pyo3/extension-module"]\n',
    "setuptools-rust": 'requires = ["setuptools", "setuptools-rust"]\nbuild-backend = "setuptools.build_meta"\n'
    '[tool.setuptools]\npackages = []\n[[tool.setuptools-rust.ext-modules]]\ntarget = "calc"\n',
}
# The agent fixes the code and rebuilds it offline, which must compile no crate but the project's own.
SOLVE = """
sed -i 's/a - b/a + b/' src/lib.rs
rebuild-extension
python -c 'import calc; assert calc.add(2, 3) == "5"'
test -z "$(find /tmp/cargo-target/debug/deps -name '*pyo3*' -newer /opt/builder/cargo)"
"""


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_fix_in_rust_is_judged_by_python_tests(validate_once, grader_for, tmp_path, backend):
    base = {"pyproject.toml": PROJECT + BACKENDS[backend], "Cargo.toml": CARGO, "src/lib.rs": CODE}
    base["tests/test_old.py"] = check("calc", "calc.add(1, 0) == '1'")
    fix = {"Cargo.toml": f'{CARGO}itoa = "1"\n', "src/lib.rs": FIXED}
    fix["tests/test_add.py"] = check("calc", "calc.add(2, 3) == '5'")
    grade = grader_for(backend, base, fix)
    validated = validate_once(backend, base, fix)
    assert validated.task["fail_to_pass"] == ["tests/test_add.py::test_it"]
    assert validated.task["pass_to_pass"] == ["tests/test_old.py::test_it"]

    patch, verdict = grade.agent(SOLVE)
    assert verdict.outcome == "passed", verdict.log
    assert patch.count(b"diff --git") == 1
    assert grade({"src/lib.rs": f"{CODE}}}"}).reason == "build_failed"

    shutil.copytree(validated.data, tmp_path / "data")
    cli = Cli(tmp_path / "data", validated.mirrors)
    spec = cli.json("spec", "calc", validated.fix, "--file", "-", stdin="Addition subtracts. Make it give the sum.")
    assert "`itoa 1` is a new dependency. It is installed already" in str(spec)
