"""What the proxy lets a build reach, and what it lets an agent reach."""

import socket
from contextlib import closing
from http.server import BaseHTTPRequestHandler
from urllib.parse import urlsplit

import pytest

from fullbench.errors import Fault
from fullbench.host import http, remote_hosts
from sandboxes import project_packages
from sandboxes.backends import open_sandbox
from sandboxes.builds import environments, errors, toolchains
from sandboxes.network import certificates, connections, proxy, socket_servers
from sandboxes.protocol import DEFAULT_PATH, Command, SandboxPlan
from tests.sandboxes.builds.helpers import NPM_INSTALL, TOOLCHAINS, UV_INSTALL
from tests.sandboxes.network.helpers import Hello, connect_to_proxy
from tests.support.registries import serving_index


def send_to_proxy(request):
    """Returns a shell command that sends this request line to the proxy from inside a sandbox."""
    return f"printf '{request} HTTP/1.1\\r\\n\\r\\n' | socat -t5 - TCP:127.0.0.1:{proxy.PORT},shut-none"


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "10.0.0.1", "172.16.0.1", "192.168.0.1", "169.254.0.1", "100.64.0.1", "0.0.0.0", "224.0.0.1"),
        *("::1", "fe80::1", "fd00::1", "::ffff:127.0.0.1"),
    ],
)
def test_a_private_or_special_address_is_not_public(address):
    assert not remote_hosts.is_public(address)


def test_an_ordinary_address_is_public():
    assert remote_hosts.is_public("1.1.1.1")


@pytest.mark.integration
def test_a_build_reaches_the_operator_s_index_and_nothing_else_on_the_host(settings):
    with socket_servers.serve_on_loopback(Hello) as index, socket_servers.serve_on_loopback(Hello) as other:
        settings.PYPI_URL = f"http://127.0.0.1:{index}/simple"
        requests = {
            "index": f"GET http://127.0.0.1:{index}/simple/?a=b",
            "plain": f"GET http://localhost:{other}/",
            "tunnel": f"CONNECT 127.0.0.1:{other}",
        }
        script = "\n".join(f"{send_to_proxy(request)} >/out/{name}" for name, request in requests.items())
        with environments.run_online_build("base", [], {}, script) as sandbox:
            responses = {name: sandbox.read(name, 9999) for name in requests}
    assert responses["index"].endswith(b"hello /simple/?a=b")
    assert responses["plain"].startswith(b"HTTP/1.0 403")
    assert responses["tunnel"].startswith(b"HTTP/1.0 403")


@pytest.mark.integration
def test_an_index_that_is_down_is_our_fault_and_a_failing_script_is_not(settings):
    with socket_servers.serve_on_loopback(Hello) as closed_port:
        settings.PYPI_URL = f"http://127.0.0.1:{closed_port}/simple"
    script = f"{send_to_proxy(f'GET {settings.PYPI_URL}')}; exit 1"
    with pytest.raises(Fault, match="could not be reached"), environments.run_online_build("base", [], {}, script):
        pass
    with (
        pytest.raises(errors.BuildFailed, match="oops"),
        environments.run_online_build("base", [], {}, "echo oops; exit 1"),
    ):
        pass


@pytest.mark.integration
@pytest.mark.parametrize("scheme", ["https", pytest.param("http", marks=pytest.mark.slow)])
def test_an_approved_index_gives_an_agent_any_package_but_the_project_s_own(monkeypatch, scheme):
    layers = toolchains.layers(TOOLCHAINS)
    # The machine must trust the index's certificate, as it does a public index's.
    ca_bundle = f"{http.ca_bundle()}\n{certificates.authority()}"
    monkeypatch.setattr(http, "ca_bundle", lambda: ca_bundle)
    connections._client_context.cache_clear()
    manifests = {"pyproject.toml": b'[project]\nname = "My.Calc"', "package.json": b'{"name": "@acme/calc"}'}
    packages = project_packages.find_packages(manifests)
    with serving_index(scheme) as index:
        from_pypi = f"{UV_INSTALL} --default-index {index.url}/simple"
        from_npm = f"{NPM_INSTALL} --registry {index.url}"
        expected = {
            f"{from_pypi} other": "installed",
            f"{from_npm} @types/calc": "installed",
            f"{from_pypi} my_calc": "refused",
            f"{from_pypi} {index.url}/files/my_calc-9.0.0-py3-none-any.whl": "refused",
            f"{from_npm} @acme/calc": "refused",
            f"{from_npm} {index.url}/@acme/calc/-/calc-9.0.0.tgz": "refused",
        }
        script = "\n".join(f"{command} >&2 && echo installed || echo refused" for command in expected)
        variables = proxy.proxy_variables("/opt/trust") | {"PATH": f"/opt/uv/bin:/opt/nodejs/bin:{DEFAULT_PATH}"}
        with (
            proxy.serve_agent_proxy({urlsplit(index.url).netloc: True}, packages.are_named_in) as proxy_socket,
            open_sandbox(SandboxPlan(layers={**layers, "/opt/trust": proxy.ca_bundle_folder()})) as sandbox,
        ):
            result = sandbox.run(Command(["sh", "-c", script], variables, ports={proxy.PORT: proxy_socket}))
    assert result.stdout.decode().split() == list(expected.values()), result.log
    assert [path for path in index.paths if "my" in path or "acme" in path] == []


class Echo(BaseHTTPRequestHandler):
    """Answers with the request's Host and body, or on a WebSocket with "hello" and the next four bytes."""

    protocol_version = "HTTP/1.1"

    def do_POST(self):
        if self.headers["upgrade"]:
            self.wfile.write(b"HTTP/1.1 101 Switching\r\nUpgrade: websocket\r\n\r\nhello ")
            self.wfile.write(self.rfile.read(4))
            self.close_connection = True
            return
        body = f"{self.headers['host']} {self.rfile.read(int(self.headers['content-length'])).decode()}".encode()
        self.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
        self.wfile.write(b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body))

    do_GET = do_POST


@pytest.fixture
def approved_echo():
    """Yields the host of an Echo server, and the socket of the proxy of an agent on `calc` that may reach it."""
    packages = project_packages.ProjectPackages(frozenset({"calc"}))
    with (
        socket_servers.serve_on_loopback(Echo) as port,
        proxy.serve_agent_proxy({f"localhost:{port}": True}, packages.are_named_in) as proxy_socket,
    ):
        yield f"localhost:{port}", proxy_socket


@pytest.mark.integration
def test_each_request_on_a_connection_is_forwarded_with_its_true_host_or_refused(approved_echo):
    host, proxy_socket = approved_echo
    with closing(connect_to_proxy(proxy_socket)) as client:
        for body in ("one", "two"):
            client.request("POST", f"http://{host}/", body, {"Host": "other.test"})
            assert client.getresponse().read().decode() == f"{host} {body}"
        client.request("GET", f"http://{host}/simple/calc/")
        assert client.getresponse().status == 403


@pytest.mark.integration
def test_a_websocket_to_an_approved_host_carries_data_both_ways(approved_echo):
    host, proxy_socket = approved_echo
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(str(proxy_socket))
        client.sendall(f"GET http://{host}/ HTTP/1.1\r\nUpgrade: websocket\r\n\r\nping".encode())
        assert client.makefile("rb").read().endswith(b"\r\n\r\nhello ping")
