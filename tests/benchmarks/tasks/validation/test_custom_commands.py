"""A private benchmark's own commands, Dockerfile and package index."""

import base64
import io
import zipfile
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import pytest

from sandboxes import images
from sandboxes.backends.docker import engine as engines
from sandboxes.backends.docker import engine_images
from sandboxes.network import socket_servers
from tests.support.calc import check
from tests.support.repos import Repo

pytestmark = pytest.mark.integration

# A shell project, whose runner takes each script in t/ for a test.
RUNNER = """
echo '<testsuites><testsuite name="all">'
for test in t/*.sh; do
    echo "<testcase classname='${test%.sh}' name='it'>$(sh $test >/dev/null 2>&1 || echo '<failure/>')</testcase>"
done
echo '</testsuite></testsuites>'
"""
COMMON = """
tests: t/
commands:
  test: sh run.sh >$JUNIT_REPORT
  protected: /run.sh
  inputs: words.lock
  canary: {file: t/NAME.sh, content: 'false'}
"""
LOGIN = "builder:made-up-index-password"


@pytest.fixture
def shell(at, tmp_path):
    """The command line, with a shell project whose one commit it can validate and grade."""
    cli = at("installed")
    repo = Repo(tmp_path / "greeter")
    old = {
        "run.sh": RUNNER,
        "words.lock": "hello\n",
        "greet.sh": "cat vendor/word\n",
        "t/old.sh": "sh greet.sh | grep hello\n",
    }
    base = repo.commit("Start", old)
    fix = repo.commit(
        "Greet a person by name when one is given",
        {"greet.sh": 'echo "$(cat vendor/word) $1"\n', "t/new.sh": "sh greet.sh you | grep you\n"},
    )

    def validated(settings, **env):
        (tmp_path / "settings.yaml").write_text(settings)
        cli.json(
            "mine", repo.path, "--name", "g", "--since", "2026-01-01", "--settings-file", tmp_path / "settings.yaml"
        )
        [task] = cli.json("validate", "g", **env)["tasks"]
        return task

    def graded(files):
        (tmp_path / "patch").write_bytes(repo.patch(base, files, tmp_path / str(len(list(tmp_path.iterdir())))))
        return cli.json("grade", "g", fix, "--patch", tmp_path / "patch")

    cli.validated = validated
    cli.graded = graded
    cli.fix = fix
    return cli


def test_own_commands_give_a_task_that_is_graded_by_their_junit_report(shell):
    broken = shell.validated(f"{COMMON}  install: exit 3\n")
    assert broken["state"] == "invalid"
    assert broken["checks"]["builds"] == "failed"
    task = shell.validated(f"{COMMON}  install: mkdir vendor && cp words.lock vendor/word\n")
    assert task["state"] == "valid"
    assert task["fail_to_pass"] == ["t/new::it"]
    assert task["pass_to_pass"] == ["t/old::it"]
    assert shell.graded({"greet.sh": "echo hello $1\n"})["outcome"] == "passed"
    cheat = shell.graded({"run.sh": RUNNER.replace("<failure/>", ""), "t/new.sh": "true\n"})
    assert cheat["reason"] == "tests_failed"
    assert cheat["dropped_paths"] == ["run.sh", "t/new.sh"]
    forged = "".join(f"<testcase classname='t/{name}' name='it'/>" for name in ("old", "new"))
    forger = f'rm $JUNIT_REPORT; echo "<a>{forged}</a>" >$JUNIT_REPORT\n'
    assert shell.graded({"greet.sh": forger})["reason"] == "tampered"


def test_a_dockerfile_is_built_in_the_engine_and_runs_in_the_usual_sandbox(shell, engine, tmp_path):
    with engines.connect() as api:
        base = engine_images.ensure_image(api, images.BASE_IMAGE)
    lines = [
        f"ARG BASE={base}",
        "FROM $BASE",
        "ENV WORDS=/opt/words",
        'ENV PATH="$WORDS/bin:$PATH"',
        "WORKDIR /app",
        "COPY . .",
    ]
    lines += [
        "RUN ls >/seen && mkdir -p vendor $WORDS/bin && \\",
        "  cp words.lock vendor/word && cp /bin/echo $WORDS/bin/say",
        'CMD ["x"]',
    ]
    (tmp_path / "Dockerfile").write_bytes("\r\n".join(lines).encode())
    assert shell.validated(f"{COMMON}  dockerfile: Dockerfile\n")["state"] == "valid"
    assert (
        shell.json("enter", "g", shell.fix, "--", "sh", "-c", "say $(cat /seen) $(id -u)")["stdout"]
        == "words.lock 1000\n"
    )


def wheel():
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        files = {
            "METADATA": "Metadata-Version: 2.1\nName: inhouse\nVersion: 1\n",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            "RECORD": "",
        }
        for name, text in {
            "inhouse.py": "ONE = 1\n",
            **{f"inhouse-1.dist-info/{name}": text for name, text in files.items()},
        }.items():
            archive.writestr(name, text)
    return content.getvalue()


class Index(BaseHTTPRequestHandler):
    def do_GET(self):
        is_signed_in = self.headers["authorization"] == f"Basic {base64.b64encode(LOGIN.encode()).decode()}"
        body = wheel() if self.path.endswith(".whl") else b'<a href="/inhouse-1-py3-none-any.whl">inhouse</a>'
        self.send_response_only(200 if is_signed_in else 401)
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    do_HEAD = do_GET


@pytest.mark.slow
def test_only_the_build_sees_the_login_of_a_private_index(at, tmp_path):
    cli = at("installed")
    repo = Repo(tmp_path / "app")
    repo.commit("Start", {"app.py": "A = 0\n"})
    fix = repo.commit(
        "Take the number from the in-house library",
        {"app.py": "from inhouse import ONE as A\n", "tests/test_a.py": check("app", "app.A")},
    )
    test = """python -c 'import app; print("<s><testcase name=\\"a\\">", "" if app.A else "<failure/>", "</testcase><testcase name=\\"%s\\"><failure/></testcase></s>" % __import__("sys").argv[-1])' "$@" >$JUNIT_REPORT"""

    def validated(install, port):
        commands = f"commands:\n  toolchains: {{python: 3.12.15}}\n  install: {install}\n  test: |\n    {test}\n"
        commands += "  canary: {file: NAME.canary, content: ''}\n"
        (tmp_path / "s.yaml").write_text(f"index: {{pypi: 'http://localhost:{port}/simple'}}\n{commands}")
        cli.json("mine", repo.path, "--name", "app", "--since", "2026-01-01", "--settings-file", tmp_path / "s.yaml")
        return cli.json("validate", "app", "--commit", fix)["tasks"][0]

    with socket_servers.serve_on_loopback(Index) as port:
        assert validated("pip install inhouse", port)["checks"]["builds"] == "failed"
        cli.json("key", "localhost", stdin=LOGIN)
        assert "where an agent could read it" in validated("cp $NETRC kept", port)["reason"]
        assert "password [key]" in validated("cat $NETRC; false", port)["logs"]["builds"]
        assert validated("pip install inhouse", port)["state"] == "valid"
    search = "env; grep -rs made-up-index-passwor[d] /opt/env /fullbench /work /etc"
    assert "made-up-index" not in cli.json("enter", "app", fix, "--", "sh", "-c", f"{search}; true")["stdout"]
    assert [path for path in cli.data.rglob("*") if path.is_file() and b"made-up-index" in path.read_bytes()] == []


def test_own_commands_for_which_no_canary_can_be_made_are_refused(at, tmp_path):
    cli = at("installed")
    Path(tmp_path, "settings.yaml").write_text("commands:\n  test: sh run.sh >$JUNIT_REPORT\n")
    refusal = cli.refusal("mine", cli.repo.path, "--name", "own", "--settings-file", tmp_path / "settings.yaml")
    assert refusal["code"] == "no_canary"
    assert "Add a `canary`" in refusal["next"]
