"""The seccomp filter of bubblewrap's sandboxes: in a real sandbox, and for arm64 by running its BPF program."""

import errno
import struct

import pytest

from sandboxes.backends import get_backend
from sandboxes.backends.bubblewrap import seccomp
from sandboxes.protocol import Command, SandboxPlan

# Without the filter, each of the refused calls succeeds or fails with another error.
PROBE = r"""
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>
#define TRY(name, ...) printf("%s %d\n", name, syscall(__VA_ARGS__) < 0 ? errno : 0)
static void *nothing(void *given) { return given; }
int main(void) {
    pthread_t thread;
    TRY("keyctl", SYS_keyctl, 0, -3, 0);
    TRY("add_key", SYS_add_key, 0, 0, 0, 0, 0);
    TRY("io_uring_setup", SYS_io_uring_setup, 0, 0);
    TRY("userfaultfd", SYS_userfaultfd, 1);
    TRY("bpf", SYS_bpf, -1, 0, 0);
    TRY("perf_event_open", SYS_perf_event_open, 0, 0, 0, 0, 0);
    TRY("unshare", SYS_unshare, 0);
    TRY("setns", SYS_setns, -1, 0);
    TRY("mount", SYS_mount, 0, 0, 0, 0, 0);
    TRY("clone_namespace", SYS_clone, CLONE_NEWUSER | CLONE_FS, 0, 0, 0, 0);
    TRY("vsock", SYS_socket, AF_VSOCK, -1, 0);
    TRY("vsock_with_high_bits", SYS_socket, AF_VSOCK | 1L << 32, -1, 0);
    TRY("crypto_socket", SYS_socket, AF_ALG, -1, 0);
    TRY("fixed_addresses", SYS_personality, 0x40000);
    TRY("clone3", SYS_clone3, 0, 0);
    TRY("unnamed", 1000);
    TRY("tcp", SYS_socket, AF_INET, SOCK_STREAM, 0);
    TRY("ask_personality", SYS_personality, 0xffffffffUL);
    printf("thread %d\n", pthread_create(&thread, 0, nothing, 0));
}
"""
WORKING = {"tcp", "ask_personality", "thread"}
NOT_IMPLEMENTED = {"clone3", "unnamed"}

AUDIT_AARCH64 = 0xC00000B7
AUDIT_X86_64 = 0xC000003E
AUDIT_I386 = 0x40000003
ALLOWED = 0x7FFF0000
REFUSED = 0x00050000 | errno.EPERM


@pytest.mark.integration
def test_a_sandbox_is_refused_the_calls_that_docker_refuses():
    with get_backend("bubblewrap").open(SandboxPlan(files={"probe.c": PROBE})) as sandbox:
        result = sandbox.run(Command(["sh", "-ec", "gcc -o probe /fullbench/probe.c -pthread; ./probe"]))
    assert result.ok, result.log
    errors = {name: int(number) for name, number in map(str.split, result.stdout.decode().splitlines())}
    assert len(errors) == 19
    assert {name for name, number in errors.items() if number == 0} == WORKING
    assert {name for name, number in errors.items() if number == errno.ENOSYS} == NOT_IMPLEMENTED
    assert {name for name, number in errors.items() if number == errno.EPERM} == set(errors) - WORKING - NOT_IMPLEMENTED


def run_filter(program, architecture, number, argument=0):
    """Runs a classic BPF program on one system call, as the kernel would."""
    data = struct.pack("<IIQ6Q", number, architecture, 0, argument, 0, 0, 0, 0, 0)
    instructions = list(struct.iter_unpack("<HBBI", program))
    position = value = 0
    while True:
        code, if_true, if_false, constant = instructions[position]
        position += 1
        if code == 0x06:
            return constant
        if code == 0x20:
            [value] = struct.unpack_from("<I", data, constant)
        elif code == 0x54:
            value &= constant
        elif code == 0x05:
            position += constant
        else:
            is_true = {0x15: value == constant, 0x25: value > constant, 0x35: value >= constant}[code]
            position += if_true if is_true else if_false


@pytest.mark.parametrize(
    ("machine", "architecture", "number", "argument", "expected"),
    [
        pytest.param("arm64", AUDIT_AARCH64, 56, 0, ALLOWED, id="arm64 openat"),
        pytest.param("arm64", AUDIT_AARCH64, 220, 0x11, ALLOWED, id="arm64 clone"),
        pytest.param("arm64", AUDIT_AARCH64, 220, 0x10000000, REFUSED, id="arm64 clone of a user namespace"),
        pytest.param("arm64", AUDIT_AARCH64, 198, 2, ALLOWED, id="arm64 IPv4 socket"),
        pytest.param("arm64", AUDIT_AARCH64, 198, 40, REFUSED, id="arm64 vsock"),
        pytest.param("arm64", AUDIT_AARCH64, 219, 0, REFUSED, id="arm64 keyctl"),
        pytest.param("amd64", AUDIT_I386, 5, 0, ALLOWED, id="32-bit open"),
        pytest.param("amd64", AUDIT_I386, 288, 0, REFUSED, id="32-bit keyctl"),
        pytest.param("amd64", AUDIT_X86_64, 0x40000000 | 250, 0, REFUSED, id="x32 keyctl"),
    ],
)
def test_the_filter_holds_on_each_architecture(machine, architecture, number, argument, expected):
    allow_list, named_calls = seccomp.compile_filters(machine)
    assert run_filter(allow_list, architecture, number, argument) == expected
    if expected == ALLOWED:
        assert run_filter(named_calls, architecture, number, argument) == ALLOWED


def test_user_mode_linux_may_turn_address_randomisation_off():
    allow_list, _ = seccomp.compile_filters("amd64", may_fix_addresses=True)
    assert run_filter(allow_list, AUDIT_X86_64, 135, 0x40000) == ALLOWED


def test_without_libseccomp_bubblewrap_is_not_used(monkeypatch):
    monkeypatch.setattr(seccomp, "LIBRARY", "libabsent.so.2")
    seccomp.compile_filters.cache_clear()
    seccomp._library.cache_clear()
    problem = get_backend("bubblewrap").problem()
    assert problem.message == "libabsent.so.2 is not installed."
    assert "libseccomp2" in problem.terminal_advice
