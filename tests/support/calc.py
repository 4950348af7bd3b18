"""The small Python project that most tests use. At its base `add` subtracts; one commit fixes that, and one adds `double`."""

from tests.support.repos import Repo

URL = "https://github.com/acme/calc"
BROKEN = "def add(a, b):\n    return a - b\n\n\ndef negate(a):\n    return -a\n\n\ndef shout(text):\n    return text.upper()\n"
FIXED = BROKEN.replace("return a - b", "return a + b  # quetzalcoatlus")
OLD_TESTS = """import pytest

import calc


def test_negate():
    assert calc.negate(2) == -2


@pytest.mark.parametrize("text", ["a b", "a c", "x::y[0]", "é"])
def test_shout(text):
    assert calc.shout(text) == text.upper()


@pytest.mark.xfail
def test_known_failure():
    assert calc.negate(0) == 1


def test_always_fails():
    assert calc.negate(0) == 1
"""
ADD_TEST = "import calc\n\n\ndef test_add():\n    assert calc.add(2, 3) == 5\n"
PYPROJECT = '[tool.pytest.ini_options]\naddopts = "-x --color=yes"\n'


def check(module, condition):
    """Returns the source of a test that imports a module and asserts a condition."""
    return f"import {module}\n\n\ndef test_it():\n    assert {condition}\n"


def make(mirrors, more_files=()):
    """Makes the repository acme/calc, and returns the ids of its three commits."""
    repo = Repo(mirrors / "acme/calc")
    base = repo.commit(
        "Start",
        {
            "calc.py": BROKEN,
            "pyproject.toml": PYPROJECT,
            "tests/test_old.py": OLD_TESTS,
            "extra/tests/test_extra.py": "import calc\n\n\ndef test_extra():\n    assert calc.negate(-1) == 1\n",
            ".gitattributes": "* text=auto\n",
            **dict(more_files),
        },
    )
    fix = repo.commit(
        "Make addition give the sum of its arguments (#12)\n\nSigned-off-by: Planted Author <planted@example.org>",
        {"calc.py": FIXED, "tests/test_add.py": ADD_TEST, "tests/test_old.py": OLD_TESTS + "# Upstream's edit.\n"},
    )
    repo.git("tag", "v1.0")
    repo.git("branch", "the-fix")
    double = repo.commit(
        "Offer a way to get twice a number, für alle",
        {
            "calc.py": FIXED + "\n\ndef double(number):\n    return number * 2\n",
            "tests/test_twice.py": "from calc import double\n\n\ndef test_twice():\n    assert double(4) == 8\n",
        },
    )
    return {"base": base, "fix": fix, "double": double}


def repository(mirrors):
    make(mirrors)
    return Repo.existing(mirrors / "acme/calc")


def add_modules(repo, tasks):
    """Adds commits that each make one more task."""
    for number in range(tasks):
        files = {f"m{number}.py": "A = 1\n", f"tests/test_m{number}.py": check(f"m{number}", f"m{number}.A")}
        repo.commit(f"Offer one more module, number {number}", files)
