"""What the python recipe reads from a project's files."""

from dataclasses import replace
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.specifiers import SpecifierSet

from sandboxes.recipes import RECIPES
from sandboxes.recipes.python import django_projects, interpreters, layout, requirements
from tests.sandboxes.recipes.projects import changed_project, project

PYTHON = RECIPES["python"]


@pytest.mark.parametrize(
    ("kind", "paths"),
    [
        ("test", "tests/test_a.py tests/data/x.json pkg/test/y.txt a_test.py conftest.py testing/helper.py"),
        ("code", "calc.py src/click/testing.py src/numpy/testing/x.py pkg/_speed.c pkg/a.pyi setup.py latest.py"),
        ("other", "README.md docs/conf.py CHANGES.rst .github/scripts/x.py pyproject.toml examples/tests/test_a.py"),
    ],
)
def test_files_are_classified(kind, paths):
    assert {path: PYTHON.classify(path) for path in paths.split()} == dict.fromkeys(paths.split(), kind)


@pytest.mark.parametrize(
    "files",
    [
        {
            "pyproject.toml": '[project]\nname="P"\ndependencies=["run>=1"]\n[project.optional-dependencies]\ntest=["p[x]"]\nx=["aid"]\ndocs=["no"]'
        },
        {
            "pyproject.toml": '[project]\ndependencies=["run>=1"]\n[dependency-groups]\ntests=[{include-group="b"}]\nb=["aid"]\ndev=["no"]'
        },
        {
            "pyproject.toml": '[tool.poetry.dependencies]\npython="^3.9"\nrun=">=1"\nno={version="1",optional=true}\n[tool.poetry.group.dev.dependencies]\naid="*"'
        },
        {"setup.cfg": "[options]\ninstall_requires =\n  run>=1\n[options.extras_require]\ntesting =\n  aid"},
        {
            "setup.py": "NEEDS = ['run>=1']\nsetup(install_requires=NEEDS, extras_require={'test': NEEDS + ['aid', f'x{y}']})"
        },
        {
            "requirements.txt": "\ufeffrun>=1 \\\r\n --hash=sha256:0  # why\r\n",
            "requirements/test.txt": "-r a.txt\n-e .",
            "requirements/a.txt": "aid",
        },
        {"requirements.txt": "run>=1", "tox.ini": "[testenv]\ndeps =\n  aid\n  py27: no"},
    ],
)
def test_dependencies_are_found_wherever_they_are_declared(files):
    assert PYTHON.declared_dependencies(project(files)).tests == ("aid", "pytest", "run>=1")


@given(
    st.dictionaries(
        st.sampled_from(["pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "requirements.txt", "uv.lock"]),
        st.text(),
    )
)
def test_unreadable_declarations_leave_the_runner(files):
    assert "pytest" in PYTHON.declared_dependencies(project(files)).tests


@given(st.lists(st.integers(0, 20), min_size=1, max_size=3), st.sampled_from("^~"))
def test_a_poetry_range_holds_its_own_version_and_not_the_next_major(parts, sign):
    version = ".".join(map(str, parts))
    allowed = SpecifierSet(requirements.poetry_range(sign + version))
    assert version in allowed
    assert str(parts[0] + 1) not in allowed


@pytest.mark.parametrize(
    ("requires", "listed", "year", "chosen"),
    [
        ("", [], 2026, "3.12"),
        (">=3.13", [], 2026, "3.13"),
        ("<3.11", [], 2026, "3.10"),
        ("", ["3.9"], 2026, "3.9"),
        ("", [], 2022, "3.9"),
    ],
)
def test_the_interpreter_is_one_that_the_project_supported(requires, listed, year, chosen):
    classifiers = [f"Programming Language :: Python :: {version}" for version in listed]
    assert interpreters.choose_version(requires, classifiers, date(year, 3, 1)).startswith(f"{chosen}.")


def test_a_changed_fixture_leads_to_the_tests_that_read_it():
    files = {"tests/test_a.py": "load('cases.sql')", "tests/test_b.py": "", "tests/fixtures/cases.sql": ""}
    assert PYTHON.tests_for(project(files), ["tests/fixtures/cases.sql"]) == ["tests/test_a.py"]


def test_interface_notes_name_what_the_tests_use_and_no_more():
    before = {"m.py": "def old(a):\n    pass\n"}
    after = {
        "m.py": "def old(a, strict=False):\n    raise Bad(f'no such unit: {a.name()}')\nclass Bad(ValueError): pass\ndef _unused(): pass\n",
        "test_m.py": "with raises(m.Bad, match='no such unit'):\n    m.old(1, strict=True)\n",
    }
    assert PYTHON.interface_notes(project(after, before), ["m.py"], ["test_m.py"]) == [
        "`m.py`: `def old(a, strict=False)`",
        "`m.py`: `class Bad(ValueError)`",
        "`m.py` uses the text `no such unit: {}`",
    ]


def test_interface_notes_name_keys_keywords_and_aliases():
    after = {
        "m.py": "from functools import cache as memo\ndef f(**given):\n    return {'n': given.get('clamp')}\n",
        "test_m.py": "from m import memo\nassert f(clamp=True)['n']\n",
    }
    notes = PYTHON.interface_notes(project(after, {"m.py": "def f(**given): pass"}), ["m.py"], ["test_m.py"])
    assert notes == ["`m.py`: `memo`", "`m.py` uses the text `n`", "`m.py` uses the text `clamp`"]


def test_the_developers_plugins_are_installed_beside_the_test_group():
    files = {"requirements-test.txt": "aid", "requirements-dev.txt": "ruff\npytest-timeout"}
    assert PYTHON.declared_dependencies(project(files)).tests == ("aid", "pytest", "pytest-timeout")


@pytest.mark.parametrize(
    "files",
    [
        {"pyproject.toml": '[project.entry-points.pytest11]\nown = "a.plugin"\n\n[tool.x]\ny = "z"'},
        {"setup.py": "setup(entry_points={'pytest11': ['own = a.plugin']}, name='z')"},
    ],
)
def test_a_project_s_own_plugin_is_known(files):
    assert layout.pytest_plugins(project(files).after) == ["a.plugin"]


def test_an_extra_that_the_tests_import_is_installed_too():
    extras = '[project]\nname = "a"\n[project.optional-dependencies]\ntest = ["pytest"]\nall = ["PyYAML>=6", "torch", "Pillow"]'
    tests = "import yaml\n\ndef test_a():\n    pytest.importorskip('PIL.Image')\n"
    with_tests = replace(project({"pyproject.toml": extras, "tests/test_a.py": tests}), tests=["tests/test_a.py"])
    assert RECIPES["python"].declared_dependencies(with_tests).tests == ("Pillow", "PyYAML>=6", "pytest")


@pytest.mark.parametrize(
    "naming",
    [
        {"manage.py": "os.environ.setdefault('DJANGO_SETTINGS_MODULE', 'shop.settings')\n"},
        {"tox.ini": "[testenv]\nsetenv =\n    DJANGO_SETTINGS_MODULE = shop.settings\n"},
    ],
)
def test_a_django_project_gets_its_settings_and_its_base_requirements(naming):
    django_project = project({"requirements/base.txt": "django", "requirements/local.txt": "six", **naming})
    assert RECIPES["python"].declared_dependencies(django_project).tests == ("django", "pytest", "pytest-django", "six")
    assert django_projects.settings_module(django_project.after) == "shop.settings"


@pytest.mark.parametrize(
    "packaging",
    [
        {"pyproject.toml": '[project.scripts]\ncalc-add = "calc:main"\ncalc-other = "calc:other"'},
        {"pyproject.toml": '[tool.poetry.scripts]\ncalc-add = "calc:main"'},
        {"setup.cfg": "[options.entry_points]\nconsole_scripts =\n    calc-add = calc:main"},
        {"setup.py": "setup(entry_points={'console_scripts': ['calc-add=calc:main']})"},
        {"setup.py": "setup(entry_points='''\n  [console_scripts]\n  calc-add=calc:main\n''')"},
        {"setup.py": "setup(scripts=['bin/calc-add'])"},
    ],
)
def test_the_interface_notes_name_a_new_console_script_that_a_test_runs(packaging):
    test = {"test_a.py": "run(['calc-add', '1'])"}
    notes = RECIPES["python"].interface_notes(changed_project({}, packaging | test), [], list(test))
    assert notes == ["`calc-add` is a new console script, which the project's packaging installs"]
    assert RECIPES["python"].interface_notes(changed_project(packaging, test), [], list(test)) == []


@pytest.mark.parametrize(
    ("requires", "files", "others"),
    [
        ("", {}, []),
        (">=3.9", {}, ["3.14", "3.9"]),
        (">=3.12,<3.13", {}, []),
        (">=3.8", {"calc.py": "if sys.version_info[:2] in [(3, 10), (3, 11)]: pass"}, ["3.10", "3.14", "3.8"]),
        ("", {"tox.ini": "envlist = py39, py312"}, ["3.9"]),
    ],
)
def test_few_other_pythons_are_tried_and_only_those_that_the_project_supports(requires, files, others):
    versions = interpreters.alternative_versions(changed_project({}, files), requires, [], "3.12.15")
    assert [version.rpartition(".")[0] for version in versions] == others


def test_a_project_whose_code_is_all_rust_is_one_that_the_recipe_can_test():
    assert RECIPES["python"].supports(["pyproject.toml", "Cargo.toml", "src/lib.rs", "tests/test_calc.py"])
    assert RECIPES["python"].classify("src/lib.rs") == "code"


def test_rust_is_installed_only_if_the_packaging_builds_it():
    files = {"rust/Cargo.toml": '[package]\nname = "calc"\n', "pyproject.toml": ""}
    assert RECIPES["python"].declared_dependencies(project(files)).crates is None
    files["pyproject.toml"] = '[build-system]\nrequires = ["maturin"]\n'
    assert RECIPES["python"].declared_dependencies(project(files)).crates.features == {"rust": ()}


def test_interface_notes_give_what_a_rust_extension_adds_without_its_body():
    before = {"lib.rs": "#[pyfunction]\nfn add(a: i64) -> i64 { a }\n"}
    after = {
        "lib.rs": "#[pyfunction]\nfn add(a: i64, wrap: bool) -> i64 { a }\nfn helper() {}\n"
        '#[pyfunction]\n#[pyo3(name = "twice")]\nfn py_twice(a: i64) -> i64 { a * 2 }\n',
        "test_a.py": "assert twice(1) == add(2, wrap=True)\n",
    }
    assert RECIPES["python"].interface_notes(project(after, before), ["lib.rs"], ["test_a.py"]) == [
        "`lib.rs`: `#[pyfunction] fn add(a: i64, wrap: bool) -> i64`",
        '`lib.rs`: `#[pyfunction] #[pyo3(name = "twice")] fn py_twice(a: i64) -> i64`',
    ]
