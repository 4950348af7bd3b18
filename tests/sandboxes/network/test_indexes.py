"""Package indexes as builds and agents reach them: outages, logins, a company's proxy, and the project's own releases."""

import json
import os
import socket
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler
from urllib.parse import quote, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fullbench.errors import Fault
from fullbench.host import git, http, remote_hosts
from fullbench.util import url_credentials
from sandboxes import images, project_packages
from sandboxes.backends import architecture, open_sandbox
from sandboxes.builds import environments, errors, indexes, toolchains
from sandboxes.network import certificates, connections, proxy, socket_servers
from sandboxes.protocol import DEFAULT_PATH, Command, SandboxPlan
from sandboxes.recipes.node.dependencies import DEFAULT_NODE
from sandboxes.recipes.python.dependencies import UV_TOOLCHAIN
from sandboxes.recipes.python.interpreters import DEFAULT_TOOLCHAIN
from tests.support.registries import company_proxy, serving_index

TOOLS = [DEFAULT_TOOLCHAIN, UV_TOOLCHAIN, f"nodejs={DEFAULT_NODE}"]
UV_INSTALL = "UV_HTTP_RETRIES=0 uv pip install -q --no-cache --python /opt/python/bin/python --target /tmp/got"
NPM_INSTALL = "npm install --no-audit --no-update-notifier --fetch-retries=0"
PASSWORD = "made-up/pass@word"
slow = pytest.mark.slow


def build(script, tools=TOOLS):
    """Returns what the script wrote to /out/said."""
    trusting = indexes.Indexes(authority=certificates.authority())
    with indexes.use_indexes(trusting), environments.run_online_build("base", tools, {}, script) as box:
        return (box.read("said", 2**20) or b"").decode()


def status_of(proxy_socket, url, method="GET"):
    client = HTTPConnection("proxy")
    client.sock = socket.socket(socket.AF_UNIX)
    client.sock.connect(str(proxy_socket))
    client.request(method, url)
    status = client.getresponse().status
    client.close()
    return status


@pytest.mark.parametrize(
    ("scheme", "command", "status"),
    [
        ("https", UV_INSTALL, 502),
        pytest.param("http", UV_INSTALL, 503, marks=slow),
        pytest.param("https", NPM_INSTALL, 429, marks=slow),
        pytest.param("http", NPM_INSTALL, 502, marks=slow),
    ],
)
def test_a_passing_failure_of_an_index_is_our_fault_though_the_build_says_nothing(settings, scheme, command, status):
    with serving_index(scheme) as index:
        settings.PYPI_URL, settings.NPM_URL = f"{index.url}/simple", index.url
        index.failing = {"flaky": status, "missing": 404}
        with pytest.raises(Fault, match=f"answered {status}"):
            build(f"{command} flaky >/dev/null 2>&1")
        with pytest.raises(errors.BuildFailed):
            build(f"{command} missing")


@slow
def test_a_build_that_goes_on_without_what_the_index_failed_to_give_is_not_kept(settings):
    with serving_index() as index:
        settings.NPM_URL, index.failing = index.url, {"flaky": 502}
        manifest = json.dumps({"optionalDependencies": {"flaky": "*"}})
        with pytest.raises(Fault, match="went on without"):
            build(f"echo '{manifest}' >package.json; {NPM_INSTALL}")


@pytest.mark.parametrize(
    "log",
    [
        "curl: (22) The requested URL returned error: 502",
        "ERROR 503: Service Unavailable.",
        "go: example.org/a@v1: reading https://proxy.example.org/a.zip: 502 Bad Gateway",
        "failed to get successful HTTP response from `https://index.example.org/a`, got 504",
        "Could not transfer artifact a:b:pom:1: status code: 429, reason phrase",
        "npm error code E502",
        "ERR_PNPM_FETCH_503 GET https://example.org/a",
        "npm error code ECONNRESET",
        "Max retries exceeded (Caused by ResponseError('too many 502 error responses'))",
    ],
)
def test_a_passing_failure_of_another_host_is_known_by_the_log(log):
    with pytest.raises(Fault):
        errors.raise_if_transient(log)


@pytest.mark.parametrize(
    "log", ["npm error code E404", "a.c:502:1: error: expected ';'", 'File "a.py", line 500', "error: 502.1 is too old"]
)
def test_a_failure_of_the_repository_is_not_taken_for_a_passing_one(log):
    assert errors.raise_if_transient(log) is None


def test_the_password_in_an_index_s_url_opens_it_and_never_enters_the_sandbox(settings):
    with serving_index("https", f"me:{PASSWORD}") as index:
        url = index.url.replace("//", f"//me:{quote(PASSWORD, safe='')}@")
        settings.PYPI_URL, settings.NPM_URL = f"{url}/simple", url
        seen = build(f"{UV_INSTALL} one; {NPM_INSTALL} two; (env; cat /fullbench/* *.json; ls /tmp/got) >/out/said")
    assert "one.py" in seen
    assert "node_modules/two" in seen
    assert "made-up" not in seen


def test_a_build_cannot_publish_with_the_operator_s_login():
    with serving_index(login="me:secret") as index, proxy.build_proxy([index.url.replace("//", "//me:secret@")]) as way:
        assert status_of(way.socket, f"{index.url}/one") == 200
        assert status_of(way.socket, f"{index.url}/one", "PUT") == 401


def test_a_download_sends_the_login_and_its_error_does_not_show_it():
    with serving_index(login="me:secret") as index:
        index.failing = {"gone": 404}
        url = index.url.replace("//", "//me:secret@")
        assert b"9.0.0" in b"".join(http.download(f"{url}/one"))
        with pytest.raises(Fault, match="404") as raised:
            list(http.download(f"{url}/gone"))
    assert "secret" not in str(raised.value)


@given(st.text("abc", min_size=1), st.text("xyz/@#?:%", min_size=1), st.sampled_from(["", "/simple", "/feed@view/npm"]))
def test_a_login_is_taken_out_of_a_url_whatever_its_password(user, password, path):
    url = f"https://{user}:{quote(password, safe='')}@host.example:8080{path}"
    assert url_credentials.strip_credentials(url) == f"https://host.example:8080{path}"
    assert url_credentials.strip_credentials(
        url_credentials.strip_credentials(url)
    ) == url_credentials.strip_credentials(url)


@pytest.fixture
def behind_proxy(monkeypatch):
    """A company's proxy, which alone can reach packages.example.test. It yields the hosts that it was asked for."""
    with serving_index() as index:
        index.failing = dict.fromkeys(("conda", "debian"), 404)
        ports = {"packages.example.test": urlsplit(index.url).port}
        with company_proxy(ports, "staff:made-up-proxy-password") as (url, asked):
            for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
                monkeypatch.delenv(name)
            monkeypatch.setenv("HTTP_PROXY", url)
            monkeypatch.setenv("HTTPS_PROXY", url)
            yield asked


@pytest.fixture
def tools():
    """They are fetched before any test changes the way to the network."""
    return toolchains.layers(TOOLS)


def test_a_build_goes_through_the_company_s_proxy(tools, behind_proxy, settings):
    settings.PYPI_URL = "http://packages.example.test/simple"
    seen = build(f"{UV_INSTALL} one; (env; ls /tmp/got) >/out/said")
    assert "one.py" in seen
    assert "made-up-proxy-password" not in seen
    assert set(behind_proxy) == {"packages.example.test"}


def test_a_tunnel_goes_through_the_company_s_proxy(behind_proxy):
    origin = connections.Origin("https", "packages.example.test", 443)
    with connections.connect(origin, [], lambda address: False, is_tunnel=True).socket as tunnel:
        tunnel.sendall(b"GET /one HTTP/1.0\r\n\r\n")
        assert tunnel.recv(12) == b"HTTP/1.1 200"
    assert behind_proxy == ["packages.example.test"]


def test_behind_a_proxy_private_addresses_and_names_are_still_refused(behind_proxy):
    with serving_index() as ours, proxy.build_proxy(["http://packages.example.test"]) as way:
        assert status_of(way.socket, f"{ours.url}/one") == 403
    with pytest.raises(PermissionError):
        connections.connect(connections.Origin("http", "wiki.corp", 80), [], lambda address: False, is_tunnel=False)
    assert (behind_proxy, ours.paths) == ([], [])


def test_no_proxy_names_the_hosts_that_are_reached_directly(behind_proxy, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "localhost, .example.test")
    assert remote_hosts.proxy_for("https", "packages.example.test:443") == ""
    assert remote_hosts.proxy_for("https", "other.test:443") != ""


def test_the_downloads_of_clients_toolchains_and_repositories_use_the_proxy(tools, behind_proxy, settings, tmp_path):
    assert b"9.0.0" in b"".join(http.download("http://packages.example.test/one"))

    behind_proxy.clear()
    settings.CONDA_CHANNEL = "http://me:made-up-secret@packages.example.test/conda"
    with pytest.raises(Fault) as raised:
        toolchains.layers(["nothing=1"])
    assert behind_proxy
    assert "made-up-secret" not in str(raised.value)

    behind_proxy.clear()
    with pytest.raises(Fault):
        git.Repository.create(tmp_path / "git").run("ls-remote", "http://packages.example.test/debian.git")
    assert behind_proxy


@slow
def test_the_image_s_download_uses_the_proxy(tools, behind_proxy, settings):
    settings.DEBIAN_URL = "http://me:made-up-secret@packages.example.test/debian"
    with pytest.raises(Fault) as raised:
        images.cache_entry(images.BASE_IMAGE.model_copy(update={"name": "unbuilt"}), architecture())
    assert behind_proxy
    assert "made-up-secret" not in str(raised.value)


@pytest.mark.parametrize("scheme", ["https", pytest.param("http", marks=slow)])
def test_an_approved_index_gives_an_agent_any_package_but_the_project_s_own(tools, monkeypatch, scheme):
    # The machine must trust the index's certificate, as it does a public index's.
    trusted = f"{http.ca_bundle()}\n{certificates.authority()}"
    monkeypatch.setattr(http, "ca_bundle", lambda: trusted)
    connections._client_context.cache_clear()
    own = project_packages.in_files(
        {"pyproject.toml": b'[project]\nname = "My.Calc"', "package.json": b'{"name": "@acme/calc"}'}
    )
    with serving_index(scheme) as index:
        from_pypi = f"{UV_INSTALL} --default-index {index.url}/simple"
        from_npm = f"{NPM_INSTALL} --registry {index.url}"
        commands = [
            f"{from_pypi} other",
            f"{from_npm} @types/calc",
            f"{from_pypi} my_calc",
            f"{from_pypi} {index.url}/files/my_calc-9.0.0-py3-none-any.whl",
            f"{from_npm} @acme/calc",
            f"{from_npm} {index.url}/@acme/calc/-/calc-9.0.0.tgz",
        ]
        script = "\n".join(f"{command} >&2 && echo got || echo refused" for command in commands)
        variables = proxy.variables("/opt/trust") | {"PATH": f"/opt/uv/bin:/opt/nodejs/bin:{DEFAULT_PATH}"}
        with (
            proxy.approved_only({urlsplit(index.url).netloc: True}, own.are_named_in) as way_out,
            open_sandbox(SandboxPlan(layers={**tools, "/opt/trust": proxy.authorities_folder()})) as box,
        ):
            result = box.run(Command(["sh", "-c", script], variables, ports={proxy.PORT: way_out}))
    assert result.stdout.decode().split() == ["got"] * 2 + ["refused"] * 4, result.log
    assert [path for path in index.paths if "my" in path or "acme" in path] == []


@pytest.mark.parametrize(
    ("path", "is_refused"),
    [
        ("/simple/My_Calc/", True),
        ("/root/dev/+simple/my-calc", True),
        ("/pypi/my.calc/2.0/json", True),
        ("/packages/ab/cd/my_calc-2.0rc1.tar.gz", True),
        ("/packages/ab/cd/%6Dy_calc-2.0-py3-none-any.whl.metadata", True),
        ("/download?file=my_calc-2.zip", True),
        ("/@types/../my-calc", True),
        ("/my-calc@2/index.js", True),
        ("/api/v1/crates/my_calc/2.0.0/download", True),
        ("/pool/main/python3-my-calc_2.0-1_all.deb", True),
        ("/simple/my-calc-plugin/", False),
        ("/packages/ab/cd/my_calc_3d-1.0.tar.gz", False),
        ("/@types%2fmy-calc", False),
        ("/@types/my-calc/-/my-calc-1.0.0.tgz", False),
        ("/simple/six/", False),
        ("/simple/simple/", True),
    ],
)
def test_a_request_is_refused_by_the_package_that_it_names(path, is_refused):
    assert project_packages.OwnPackages(frozenset({"my-calc", "simple"})).are_named_in(path) == is_refused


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
    found = project_packages.in_files({path: content.encode() for path, content in files.items()})
    assert found.names == {"computed", "calc-one", "@acme/two", "three", "four"}


class Echo(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        if self.headers["upgrade"]:
            self.wfile.write(b"HTTP/1.1 101 Switching\r\nUpgrade: websocket\r\n\r\nhello ")
            self.wfile.write(self.rfile.read(4))
            self.close_connection = True
            return
        body = f"{self.headers['host']} {self.rfile.read(int(self.headers['content-length'])).decode()}".encode()
        self.wfile.write(
            b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n" % (len(body), body)
        )

    do_GET = do_POST


def test_an_approved_host_gets_bodies_and_websockets_and_each_request_is_judged():
    own = project_packages.OwnPackages(frozenset({"calc"}))
    with (
        socket_servers.serve_on_loopback(Echo) as port,
        proxy.approved_only({f"localhost:{port}": True}, own.are_named_in) as way,
    ):
        client = HTTPConnection("proxy")
        client.sock = socket.socket(socket.AF_UNIX)
        client.sock.connect(str(way))
        for body in ("one", "two"):
            client.request("POST", f"http://localhost:{port}/", body, {"Host": "other.test"})
            assert client.getresponse().read().decode() == f"localhost:{port} {body}"
        client.request("GET", f"http://localhost:{port}/simple/calc/")
        assert client.getresponse().status == 403

        with socket.socket(socket.AF_UNIX) as raw:
            raw.connect(str(way))
            raw.sendall(f"GET http://localhost:{port}/ HTTP/1.1\r\nUpgrade: websocket\r\n\r\nping".encode())
            assert raw.makefile("rb").read().endswith(b"\r\n\r\nhello ping")
