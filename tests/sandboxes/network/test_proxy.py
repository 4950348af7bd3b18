from http.server import BaseHTTPRequestHandler

import pytest

from fullbench.errors import Fault
from fullbench.host import remote_hosts
from sandboxes.builds import environments, errors
from sandboxes.network import proxy, socket_servers


class Hello(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response_only(200)
        self.end_headers()
        self.wfile.write(f"hello {self.path}".encode())


def through_proxy(request):
    return f"printf '{request} HTTP/1.1\\r\\n\\r\\n' | socat -t5 - TCP:127.0.0.1:{proxy.PORT},shut-none"


@pytest.mark.parametrize(
    "address",
    [
        "127.0.0.1",
        "10.0.0.1",
        "172.16.0.1",
        "192.168.0.1",
        "169.254.0.1",
        "100.64.0.1",
        "0.0.0.0",
        "224.0.0.1",
        "::1",
        "fe80::1",
        "fd00::1",
        "::ffff:127.0.0.1",
    ],
)
def test_only_public_addresses_count_as_public(address):
    assert not remote_hosts.is_public(address)
    assert remote_hosts.is_public("1.1.1.1")


def test_a_build_reaches_the_operator_s_index_and_nothing_else_on_the_host(settings):
    with socket_servers.serve_on_loopback(Hello) as index, socket_servers.serve_on_loopback(Hello) as other:
        settings.PYPI_URL = f"http://127.0.0.1:{index}/simple"
        requests = [
            f"GET http://127.0.0.1:{index}/simple/?a=b",
            f"GET http://localhost:{other}/",
            f"CONNECT 127.0.0.1:{other}",
        ]
        script = "\n".join(f"{through_proxy(request)} >/out/{number}" for number, request in enumerate(requests))
        with environments.run_online_build("base", [], {}, script) as box:
            allowed, plain, tunnel = (box.read(str(number), 9999) for number in range(3))
    assert allowed.endswith(b"hello /simple/?a=b")
    assert plain.startswith(b"HTTP/1.0 403")
    assert tunnel.startswith(b"HTTP/1.0 403")


def test_an_index_that_is_down_is_our_fault_and_a_failing_script_is_not(settings):
    with socket_servers.serve_on_loopback(Hello) as closed:
        settings.PYPI_URL = f"http://127.0.0.1:{closed}/simple"
    script = f"{through_proxy(f'GET {settings.PYPI_URL}')}; exit 1"
    with pytest.raises(Fault, match="could not be reached"), environments.run_online_build("base", [], {}, script):
        pass
    with (
        pytest.raises(errors.BuildFailed, match="oops"),
        environments.run_online_build("base", [], {}, "echo oops; exit 1"),
    ):
        pass
