from dataclasses import replace
from datetime import UTC, date, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.specifiers import SpecifierSet

from sandboxes.recipes import RECIPES
from sandboxes.recipes.protocol import Project
from sandboxes.recipes.python import django_projects, interpreters, layout, requirements

PYTHON = RECIPES["python"]


def project(after, before=None):
    sides = ({path: text.encode() for path, text in side.items()} for side in (before or {}, after))
    return Project(*sides, datetime(2026, 3, 1, tzinfo=UTC))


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
    assert PYTHON.declared(project(files)).tests == ("aid", "pytest", "run>=1")


@given(
    st.dictionaries(
        st.sampled_from(["pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "requirements.txt", "uv.lock"]),
        st.text(),
    )
)
def test_unreadable_declarations_leave_the_runner(files):
    assert "pytest" in PYTHON.declared(project(files)).tests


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
    assert PYTHON.interface(project(after, before), ["m.py"], ["test_m.py"]) == [
        "`m.py`: `def old(a, strict=False)`",
        "`m.py`: `class Bad(ValueError)`",
        "`m.py` uses the text `no such unit: {}`",
    ]


def test_interface_notes_name_keys_keywords_and_aliases():
    after = {
        "m.py": "from functools import cache as memo\ndef f(**given):\n    return {'n': given.get('clamp')}\n",
        "test_m.py": "from m import memo\nassert f(clamp=True)['n']\n",
    }
    notes = PYTHON.interface(project(after, {"m.py": "def f(**given): pass"}), ["m.py"], ["test_m.py"])
    assert notes == ["`m.py`: `memo`", "`m.py` uses the text `n`", "`m.py` uses the text `clamp`"]


def test_the_developers_plugins_are_installed_beside_the_test_group():
    files = {"requirements-test.txt": "aid", "requirements-dev.txt": "ruff\npytest-timeout"}
    assert PYTHON.declared(project(files)).tests == ("aid", "pytest", "pytest-timeout")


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
    given = replace(project({"pyproject.toml": extras, "tests/test_a.py": tests}), tests=["tests/test_a.py"])
    assert RECIPES["python"].declared(given).tests == ("Pillow", "PyYAML>=6", "pytest")


@pytest.mark.parametrize(
    "naming",
    [
        {"manage.py": "os.environ.setdefault('DJANGO_SETTINGS_MODULE', 'shop.settings')\n"},
        {"tox.ini": "[testenv]\nsetenv =\n    DJANGO_SETTINGS_MODULE = shop.settings\n"},
    ],
)
def test_a_django_project_gets_its_settings_and_its_base_requirements(naming):
    given = project({"requirements/base.txt": "django", "requirements/local.txt": "six", **naming})
    assert RECIPES["python"].declared(given).tests == ("django", "pytest", "pytest-django", "six")
    assert django_projects.settings_module(given.after) == "shop.settings"
