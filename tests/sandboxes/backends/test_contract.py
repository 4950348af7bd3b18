"""What every backend must do. A new backend in BACKENDS is held to all of it."""

import hashlib
import os
import random
import socketserver
import threading

import pytest

from fullbench.host import caches
from fullbench.util import interrupts
from sandboxes.backends import BACKENDS, get_backend
from sandboxes.diagnostics import egress
from sandboxes.network import socket_servers
from sandboxes.protocol import Command, Limits, SandboxFault, SandboxPlan
from tests.sandboxes.backends.helpers import sh, sleepers, survivors, unique_duration
from tests.support.cli import eventually

pytestmark = pytest.mark.integration


@pytest.fixture(params=BACKENDS)
def backend(request):
    if request.param == "docker":
        request.getfixturevalue("engine")
    instance = get_backend(request.param)
    assert instance.problem() is None
    return instance


@pytest.fixture
def sandbox(backend):
    with backend.open(SandboxPlan()) as opened:
        yield opened


def run_with_limits(backend, script, **limits):
    with backend.open(SandboxPlan(limits=Limits(**limits))) as sandbox:
        return sh(sandbox, script, seconds=60)


@pytest.fixture
def marker():
    return unique_duration()


def test_a_command_gets_its_input_and_variables_and_gives_its_streams_and_status(sandbox):
    result = sh(sandbox, 'cat; echo "$GIVEN" >/dev/stderr; exit 7', stdin=b"in\xff", variables={"GIVEN": "a b\n$c"})
    assert result.stdout == b"in\xff"
    assert result.stderr == b"a b\n$c\n"
    assert result.exit_code == 7
    assert result.stopped is None


def test_a_missing_program_is_a_result_and_not_a_fault(sandbox):
    assert sandbox.run(Command(["no-such-program"])).exit_code == 127


def test_files_last_between_commands_and_not_between_sandboxes(backend, sandbox):
    assert sh(sandbox, "echo 1 >a; echo 2 >/tmp/b; echo 3 >~/c").ok
    assert sh(sandbox, "pwd; cat a /tmp/b ~/c").stdout == b"/work\n1\n2\n3\n"
    with backend.open(SandboxPlan()) as other:
        assert sh(other, "find /work /tmp /out ~ -mindepth 1").stdout == b""


def test_shared_memory_is_empty_for_each_command(sandbox):
    assert sh(sandbox, "mkdir /dev/shm/git && echo planted >/dev/shm/git/config && chmod 0 /dev/shm/git").ok
    assert sh(sandbox, "ls -A /dev/shm").stdout == b""


def test_large_streams_come_through_whole(sandbox):
    data = random.Random(1).randbytes(5 * 2**20)
    result = sh(sandbox, "tee /dev/stderr", stdin=data)
    # pytest would take minutes to print the difference between the streams themselves.
    assert hashlib.sha256(result.stdout).digest() == hashlib.sha256(data).digest()
    assert hashlib.sha256(result.stderr).digest() == hashlib.sha256(data).digest()
    assert sh(sandbox, "true", stdin=data).ok


@pytest.mark.parametrize("size", [0, 5 * 2**20])
def test_the_plan_s_tree_files_and_layers_are_there_and_only_the_tree_can_be_changed(backend, size):
    def build(folder):
        (folder / "tool").write_text("layer ")
        (folder / "bulk").write_bytes(bytes(size))

    layer = caches.get_or_build("contract", f"layer-{size}", build)
    plan = SandboxPlan(
        layers={"/opt/x": layer}, files={"f": "é "}, work=lambda folder: (folder / "w").write_text("work")
    )
    with backend.open(plan) as sandbox:
        assert sh(sandbox, "cat /opt/x/tool /fullbench/f w && echo more >>w").stdout.decode() == "layer é work"
        for path in ("/opt/x/tool", "/opt/x/new", "/opt/new", "/fullbench/f", "/usr/bin/new", "/etc/passwd", "/new"):
            assert not sh(sandbox, f"echo x >{path}").ok, path


def test_names_links_and_modes_come_in_and_go_out_as_they_are(backend):
    odd_name = os.fsdecode(b"caf\xe9 " + b"long" * 40 + b"\n")

    def fill(folder):
        (folder / odd_name).write_bytes(b"\r\n\xff")
        (folder / "program").write_text("#!/bin/sh\n")
        (folder / "program").chmod(0o755)
        (folder / "link").symlink_to("/etc/passwd")

    with caches.scratch() as folder:
        with backend.open(SandboxPlan(work=fill, outputs=["/opt/made"])) as sandbox:
            assert sh(sandbox, "./program && ln program twin && cp -a . /opt/made").ok
            exported = folder / "made"
            sandbox.export("/opt/made", exported)
        assert (exported / odd_name).read_bytes() == b"\r\n\xff"
        assert str((exported / "link").readlink()) == "/etc/passwd"
        assert (exported / "twin").samefile(exported / "program")
        assert os.access(exported / "program", os.X_OK)


def test_a_sandbox_s_own_host_names_lead_to_loopback(sandbox):
    script = (
        "socat TCP4-LISTEN:9000,fork EXEC:hostname & for name; do socat -u TCP4:$name:9000,retry=99,interval=.1 -; done"
    )
    assert sandbox.run(Command(["sh", "-c", script, "", "localhost", "sandbox"])).stdout == b"sandbox\nsandbox\n"


def test_loopback_has_ipv6_low_ports_are_closed_and_shared_memory_can_hold_a_program(sandbox):
    has_ipv6 = os.path.exists("/proc/net/if_inet6")
    assert (b"0001 01 80 10 80" in sh(sandbox, "cat /proc/net/if_inet6").stdout) == has_ipv6
    assert b"Permission denied" in sh(sandbox, "timeout 5 socat TCP4-LISTEN:80 -").stderr
    assert sh(sandbox, "cp /bin/true /dev/shm && /dev/shm/true && df -m /dev/shm | grep -w 512").ok


def test_a_command_is_unprivileged_and_cannot_gain_privilege(sandbox):
    assert sh(sandbox, "id -u").stdout == b"1000\n"
    assert sh(sandbox, "grep -E '^(CapEff|NoNewPrivs)' /proc/self/status | cut -f2").stdout == b"0000000000000000\n1\n"
    assert not sh(sandbox, "unshare --user true").ok


def test_nothing_of_the_host_is_seen(sandbox, tmp_path, monkeypatch):
    monkeypatch.setenv("PLANTED", "planted-variable")
    (tmp_path / "planted").write_text("x")
    assert b"planted-variable" not in sh(sandbox, "env; cat /proc/[0-9]*/environ").stdout
    assert not sh(sandbox, f"ls {tmp_path}/planted || ls {os.getcwd()}/pyproject.toml || ls /usr/bin/python3").ok
    assert int(sh(sandbox, "ls -d /proc/[0-9]* | wc -l").stdout) <= 5


def test_a_command_does_not_run_as_the_host_s_root(sandbox, marker):
    stop = threading.Event()
    thread = threading.Thread(target=sandbox.run, args=(Command(["sleep", marker], stop=stop),))
    thread.start()
    try:
        [sleeper] = eventually(lambda: sleepers(marker))
        assert 0 not in sleeper.uids()
    finally:
        stop.set()
        thread.join()


def test_the_image_can_compile_and_has_a_digest(backend, sandbox):
    assert sh(sandbox, "echo 'int main(){return 0;}' >a.c && cc a.c && ./a.out && git --version && awk 1 a.c").ok
    assert len(backend.image_digest(SandboxPlan().image)) == 64


def test_the_time_limit_ends_a_detached_child_that_holds_stdout_and_keeps_what_was_left(sandbox, marker):
    result = sh(sandbox, f"echo left >file; echo said; setsid sleep {marker} & sleep {marker}", seconds=2)
    assert result.stopped == "time"
    assert result.stdout == b"said\n"
    assert survivors(marker) == []
    assert sh(sandbox, "cat file").stdout == b"left\n"


def test_no_process_outlives_a_command_that_ends_by_itself(sandbox, marker):
    assert sh(sandbox, f"setsid sleep {marker} & sleep 0.2").ok
    assert survivors(marker) == []


def test_an_interrupt_kills_the_command(sandbox, marker):
    signal = threading.Event()
    threading.Timer(0.5, signal.set).start()
    with pytest.raises(interrupts.Interrupted), interrupts.when(signal.is_set):
        sh(sandbox, f"sleep {marker}")
    assert survivors(marker) == []


def test_the_memory_limit_covers_all_processes_together(backend):
    hog = "(head -c 80M /dev/zero; sleep 50) | tail -c 80M >/dev/null"
    assert run_with_limits(backend, f"for n in 1 2 3 4; do {hog} & done; wait", memory_mb=200).stopped == "memory"


@pytest.mark.parametrize(
    "script",
    [
        "head -c 100M /dev/zero >big",
        "for n in 1 2 3 4 5 6; do head -c 10M /dev/zero >/tmp/$n; done",
        "seq 12000 | xargs touch",
        "exec 3>a 4>b; rm a b; head -c 25M /dev/zero >&3; head -c 25M /dev/zero >&4; sleep 50",
        "mkdir d; for n in 1 2 3 4; do head -c 10M /dev/zero >d/$n; done; chmod 0 d",
    ],
)
def test_the_disk_limit_holds(backend, script):
    assert run_with_limits(backend, script, disk_mb=32).stopped == "disk"


def test_the_output_limit_holds(backend):
    result = run_with_limits(backend, "yes", output_mb=1)
    assert result.stopped == "output"
    assert len(result.stdout) == 2**20


def test_the_process_limit_holds(backend):
    result = run_with_limits(backend, "for n in $(seq 100); do sleep 50 & echo $n; done", processes=30)
    assert 20 < len(result.stdout.split()) <= 30


@pytest.mark.parametrize(
    "sabotage", ["kill -9 -1", "kill -9 1 $$", "chmod 0 /work /tmp /out ~", "exec >&- 2>&-; sleep .3"]
)
def test_nothing_done_inside_looks_like_a_fault_of_ours(sandbox, sabotage):
    assert sh(sandbox, sabotage).stopped is None
    assert sh(sandbox, "echo fine").stdout == b"fine\n"


def test_a_sandbox_that_cannot_start_is_a_fault(backend, tmp_path):
    with pytest.raises(SandboxFault), backend.open(SandboxPlan(layers={"/opt/x": tmp_path / "missing"})) as sandbox:
        sh(sandbox, "true")


def test_reading_follows_no_link_and_waits_on_no_pipe(sandbox):
    sh(sandbox, "cd /out; echo content >file; chmod 0 file; ln -s /etc/passwd link; mkfifo pipe; mkdir folder")
    assert sandbox.read("file", 4) == b"cont"
    assert [sandbox.read(name, 99) for name in ("link", "pipe", "folder", "none")] == [None] * 4


def test_an_output_is_exported(backend):
    with caches.scratch() as folder:
        with backend.open(SandboxPlan(outputs=["/opt/made"])) as sandbox:
            sh(sandbox, "mkdir /opt/made/d; echo x >/opt/made/d/f")
            sandbox.export("/opt/made", folder / "made")
        assert (folder / "made/d/f").read_text() == "x\n"


def test_whatever_a_command_left_is_removed_with_the_sandbox(backend):
    work_folders = []
    with backend.open(SandboxPlan(work=work_folders.append)) as sandbox:
        assert sh(sandbox, "mkdir -p $(printf 'a/%.0s' $(seq 1500)) b/c && chmod 0 b/c b").ok
    # A backend may remove the files in the background.
    eventually(lambda: not work_folders[0].exists())


def test_a_port_leads_to_its_socket_and_only_for_that_command(sandbox):
    class Echo(socketserver.StreamRequestHandler):
        def handle(self):
            self.wfile.write(self.rfile.readline().upper())

    with socket_servers.serve_on_unix_socket(Echo) as socket:
        call = "echo hello | socat -t5 - TCP:127.0.0.1:9000"
        assert sh(sandbox, call, ports={9000: socket}).stdout == b"HELLO\n"
        assert not sh(sandbox, call).ok


def test_an_answer_arrives_although_the_server_left_most_of_the_request_unread(sandbox):
    class Refuse(socketserver.StreamRequestHandler):
        def handle(self):
            self.rfile.readline()
            self.wfile.write(b"refused\n")

    # Like many HTTP clients, it sends the whole request before it reads the answer.
    script = """
        exec 3<>/dev/tcp/127.0.0.1/9000
        echo head >&3
        sleep 0.8
        head -c 4M /dev/zero >&3 && cat <&3
    """
    with socket_servers.serve_on_unix_socket(Refuse) as socket:
        result = sandbox.run(Command(["bash", "-c", script], ports={9000: socket}))
    assert result.stdout == b"refused\n", result.stderr


def test_connections_run_side_by_side_and_one_that_is_not_read_holds_up_no_other(sandbox):
    class Echo(socketserver.BaseRequestHandler):
        def handle(self):
            while chunk := self.request.recv(2**16):
                self.request.sendall(chunk)

    script = """
        head -c 2M /dev/urandom >sent
        socat -u /dev/zero TCP:127.0.0.1:9000 &
        seq 20 | xargs -P20 -I{} sh -c 'socat -t60 - TCP:127.0.0.1:9000 <sent | cmp - sent'
    """
    with socket_servers.serve_on_unix_socket(Echo) as socket:
        assert sh(sandbox, script, ports={9000: socket}, seconds=100).ok


def test_egress_is_attested_closed(backend):
    attestation = egress.attest(backend)
    assert attestation.failures == []
    assert len(attestation.checks) == 6
