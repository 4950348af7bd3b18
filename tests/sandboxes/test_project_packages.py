"""Finding a project's own packages, and recognising requests for them."""

import pytest

from sandboxes.project_packages import ProjectPackages, find_packages

PACKAGES = ProjectPackages(frozenset({"my-calc", "simple"}))


@pytest.mark.parametrize(
    "path",
    [
        "/simple/My_Calc/",
        "/root/dev/+simple/my-calc",
        "/pypi/my.calc/2.0/json",
        "/packages/ab/cd/my_calc-2.0rc1.tar.gz",
        "/packages/ab/cd/%6Dy_calc-2.0-py3-none-any.whl.metadata",
        "/download?file=my_calc-2.zip",
        "/@types/../my-calc",
        "/my-calc@2/index.js",
        "/api/v1/crates/my_calc/2.0.0/download",
        "/pool/main/python3-my-calc_2.0-1_all.deb",
        "/simple/simple/",
    ],
)
def test_a_request_for_the_project_s_own_package_is_recognised(path):
    assert PACKAGES.are_named_in(path)


@pytest.mark.parametrize(
    "path",
    [
        "/simple/my-calc-plugin/",
        "/packages/ab/cd/my_calc_3d-1.0.tar.gz",
        "/@types%2fmy-calc",
        "/@types/my-calc/-/my-calc-1.0.0.tgz",
        "/simple/six/",
    ],
)
def test_a_request_for_another_package_with_a_similar_name_is_not(path):
    assert not PACKAGES.are_named_in(path)


def test_the_project_s_names_are_read_from_each_of_its_manifests():
    files = {
        "setup.py": "setup(name=about['title'])",
        "src/computed/__init__.py": "",
        "plugins/one/pyproject.toml": '[tool.poetry]\nname = "Calc_One"',
        "packages/two/package.json": '{"name": "@acme/two"}',
        "packages/site/package.json": '{"name": "site", "private": true}',
        "tests/fixtures/package.json": '{"name": "lodash"}',
        "Cargo.toml": '[package]\nname = "three"',
        "pom.xml": "<parent><artifactId>spring</artifactId></parent><artifactId>four</artifactId>",
        "broken/package.json": "{",
    }
    packages = find_packages({path: content.encode() for path, content in files.items()})
    assert packages.names == {"computed", "calc-one", "@acme/two", "three", "four"}
