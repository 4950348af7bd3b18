"""On a machine behind a company's proxy, builds and downloads go through that proxy."""

import os
from urllib.parse import urlsplit

import pytest

from fullbench.errors import Fault
from fullbench.host import git, http, remote_hosts
from sandboxes import images
from sandboxes.backends import architecture
from sandboxes.builds import toolchains
from sandboxes.network import connections, proxy
from tests.sandboxes.builds.helpers import TOOLCHAINS, UV_INSTALL, run_build
from tests.sandboxes.network.helpers import status_through
from tests.support.registries import company_proxy, serving_index

pytestmark = pytest.mark.integration


@pytest.fixture
def cached_toolchains():
    """Fetches the toolchains. It must come before `proxied_hosts`, which changes the way to the network."""
    toolchains.layers(TOOLCHAINS)


@pytest.fixture
def proxied_hosts(monkeypatch):
    """Sets a company's proxy, which alone can reach packages.example.test, and yields the hosts that it is asked for."""
    with serving_index() as index:
        index.failing = dict.fromkeys(("conda", "debian"), 404)
        ports = {"packages.example.test": urlsplit(index.url).port}
        with company_proxy(ports, "staff:made-up-proxy-password") as (url, hosts):
            for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
                monkeypatch.delenv(name)
            monkeypatch.setenv("HTTP_PROXY", url)
            monkeypatch.setenv("HTTPS_PROXY", url)
            yield hosts


def test_a_build_goes_through_the_proxy_and_never_sees_its_password(cached_toolchains, proxied_hosts, settings):
    settings.PYPI_URL = "http://packages.example.test/simple"
    visible = run_build(f"{UV_INSTALL} one; (env; ls /tmp/got) >/out/result")
    assert "one.py" in visible
    assert "made-up-proxy-password" not in visible
    assert set(proxied_hosts) == {"packages.example.test"}


def test_a_tunnel_goes_through_the_proxy(proxied_hosts):
    origin = connections.Origin("https", "packages.example.test", 443)
    with connections.connect(origin, [], lambda address: False, is_tunnel=True).socket as tunnel:
        tunnel.sendall(b"GET /one HTTP/1.0\r\n\r\n")
        assert tunnel.recv(12) == b"HTTP/1.1 200"
    assert proxied_hosts == ["packages.example.test"]


def test_a_private_address_is_still_refused(proxied_hosts):
    with serving_index() as private, proxy.serve_build_proxy(["http://packages.example.test"]) as build_proxy:
        assert status_through(build_proxy.socket, f"{private.url}/one") == 403
    assert private.paths == []
    assert proxied_hosts == []


def test_a_private_name_is_still_refused(proxied_hosts):
    with pytest.raises(PermissionError):
        connections.connect(connections.Origin("http", "wiki.corp", 80), [], lambda address: False, is_tunnel=False)
    assert proxied_hosts == []


def test_no_proxy_names_the_hosts_that_are_reached_directly(proxied_hosts, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "localhost, .example.test")
    assert remote_hosts.proxy_for("https", "packages.example.test:443") == ""
    assert remote_hosts.proxy_for("https", "other.test:443") != ""


def test_a_plain_download_uses_the_proxy(proxied_hosts):
    assert b"9.0.0" in b"".join(http.download("http://packages.example.test/one"))


def test_a_toolchain_s_download_uses_the_proxy(cached_toolchains, proxied_hosts, settings):
    settings.CONDA_CHANNEL = "http://me:made-up-secret@packages.example.test/conda"
    with pytest.raises(Fault) as raised:
        toolchains.layers(["nothing=1"])
    assert proxied_hosts
    assert "made-up-secret" not in str(raised.value)


def test_git_uses_the_proxy(proxied_hosts, tmp_path):
    with pytest.raises(Fault):
        git.Repository.create(tmp_path / "git").run("ls-remote", "http://packages.example.test/debian.git")
    assert proxied_hosts


@pytest.mark.slow
def test_an_image_s_download_uses_the_proxy(cached_toolchains, proxied_hosts, settings):
    settings.DEBIAN_URL = "http://me:made-up-secret@packages.example.test/debian"
    with pytest.raises(Fault) as raised:
        images.cache_entry(images.BASE_IMAGE.model_copy(update={"name": "unbuilt"}), architecture())
    assert proxied_hosts
    assert "made-up-secret" not in str(raised.value)
