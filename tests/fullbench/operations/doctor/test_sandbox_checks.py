"""`fullbench doctor` says which sandboxes and recipes work on this machine, and how to fix the others."""

import pytest

from tests.support.cli import path_with

pytestmark = pytest.mark.integration

BWRAP_WITHOUT_USER_NAMESPACES = '[ "$1" = --version ] && exec echo 0.9.0\necho "uid map: Permission denied" >&2; exit 1'


def test_doctor_finds_nothing_wrong_with_this_machine(fresh):
    report = fresh.json("doctor")
    assert report["ok"] is True
    assert report["backends"]["bubblewrap"] is True
    assert report["recipes"]["python"] is True


def test_doctor_explains_blocked_user_namespaces_and_a_missing_engine(fresh):
    with path_with("bwrap", BWRAP_WITHOUT_USER_NAMESPACES) as path:
        report = fresh.json("doctor", status=1, PATH=path)
    assert report["ok"] is False
    assert report["backends"] == {"bubblewrap": False, "docker": False}
    fixes = {finding["name"]: finding["cure"] for finding in report["findings"] if not finding["ok"]}
    assert "AppArmor" in fixes["bubblewrap"]
    assert "Start Docker" in fixes["docker"]
    assert "python" in fixes


@pytest.mark.slow
def test_where_user_namespaces_are_blocked_docker_is_used_unless_bubblewrap_is_asked_for(fresh, engine):
    with path_with("bwrap", BWRAP_WITHOUT_USER_NAMESPACES) as path:
        report = fresh.json("doctor", PATH=path)
        assert not fresh.json("doctor", status=1, PATH=path, FULLBENCH_SANDBOX=" Bubblewrap")["ok"]
    assert report["backends"] == {"bubblewrap": False, "docker": True}
    assert report["recipes"] == {"python": True, "node": True, "linux-kernel-kunit": False}
    assert "bubblewrap, docker" in fresh.run("doctor", status=1, FULLBENCH_SANDBOX="podman").stdout
