"""Compiles the seccomp filters of a bubblewrap sandbox, with the host's libseccomp."""

import ctypes
import errno
import os
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache

from sandboxes.backends.bubblewrap import system_calls
from sandboxes.protocol import SandboxFault

LIBRARY = "libseccomp.so.2"

# These numbers are from seccomp.h.
_ALLOW = 0x7FFF0000
_FAIL_WITH_ERRNO = 0x00050000
_EQUALS = 4
_EQUALS_UNDER_MASK = 7
_ACTION_FOR_OTHER_ARCHITECTURES = 2
_NATIVE_ARCHITECTURE = 0
_UNKNOWN_NAME = -1

# Each machine also runs the programs of the matching 32-bit architecture.
_ARCHITECTURES = {"amd64": (b"x86_64", b"x86"), "arm64": (b"aarch64", b"arm")}
_SYSCALL_NUMBERS = range(1024)


class _Comparison(ctypes.Structure):
    """A condition on one argument of a system call, laid out as `struct scmp_arg_cmp`."""

    _fields_ = [
        ("argument", ctypes.c_uint),
        ("operator", ctypes.c_int),
        ("first", ctypes.c_uint64),
        ("second", ctypes.c_uint64),
    ]


@dataclass(frozen=True)
class _Rule:
    """The action to take on one system call, perhaps only for certain arguments."""

    name: str
    action: int = _ALLOW
    condition: _Comparison | None = None


@cache
def compile_filters(architecture: str, *, may_fix_addresses: bool = False) -> tuple[bytes, bytes]:
    """Returns a sandbox's seccomp filters as two BPF programs, which must be loaded in this order.

    The first is the allow-list of system calls, and refuses every other call with EPERM. The second changes that
    error to ENOSYS for calls that are too new for libseccomp to name, because only then does a C library fall back
    to an older call. `may_fix_addresses` lets a program turn address randomisation off for itself, as User-Mode
    Linux does.
    """
    allow_list = _compile(architecture, _allow_list_rules(may_fix_addresses), _FAIL_WITH_ERRNO | errno.EPERM)
    known_calls = _compile(
        architecture, map(_Rule, _known_syscall_names(architecture)), _FAIL_WITH_ERRNO | errno.ENOSYS
    )
    return allow_list, known_calls


def _allow_list_rules(may_fix_addresses: bool) -> Iterator[_Rule]:
    for name in system_calls.ALLOWED:
        yield _Rule(name)
    for family in system_calls.SOCKET_FAMILIES:
        yield _Rule("socket", condition=_Comparison(0, _EQUALS, family))
    for personality in system_calls.PERSONALITIES:
        yield _Rule("personality", condition=_Comparison(0, _EQUALS, personality))
    if may_fix_addresses:
        yield _Rule("personality", condition=_Comparison(0, _EQUALS, system_calls.ADDR_NO_RANDOMIZE))
    yield _Rule("clone", condition=_Comparison(0, _EQUALS_UNDER_MASK, system_calls.NAMESPACE_FLAGS, 0))
    # A filter cannot read the flags of clone3. On ENOSYS, a C library calls clone instead.
    yield _Rule("clone3", _FAIL_WITH_ERRNO | errno.ENOSYS)


def _known_syscall_names(architecture: str) -> list[str]:
    library = _library()
    # ARM's own calls have numbers far above the rest, and are all in the allow-list.
    names = set(system_calls.ALLOWED)
    for token in map(library.seccomp_arch_resolve_name, _ARCHITECTURES[architecture]):
        for number in _SYSCALL_NUMBERS:
            if name := library.seccomp_syscall_resolve_num_arch(token, number):
                names.add(name.decode())
    return sorted(names)


def _compile(architecture: str, rules: Iterable[_Rule], default_action: int) -> bytes:
    library = _library()
    context = ctypes.c_void_p(library.seccomp_init(default_action))
    try:
        _check(library.seccomp_attr_set(context, _ACTION_FOR_OTHER_ARCHITECTURES, default_action))
        _check(library.seccomp_arch_remove(context, _NATIVE_ARCHITECTURE))
        for name in _ARCHITECTURES[architecture]:
            _check(library.seccomp_arch_add(context, library.seccomp_arch_resolve_name(name)))
        for rule in rules:
            number = library.seccomp_syscall_resolve_name(rule.name.encode())
            if number == _UNKNOWN_NAME:
                continue
            conditions = (1, ctypes.byref(rule.condition)) if rule.condition else (0, None)
            _check(library.seccomp_rule_add_array(context, rule.action, number, *conditions))
        with tempfile.TemporaryFile() as file:
            _check(library.seccomp_export_bpf(context, file.fileno()))
            file.seek(0)
            return file.read()
    finally:
        library.seccomp_release(context)


def _check(status: int) -> None:
    if status < 0:
        raise SandboxFault(f"libseccomp could not compile the sandbox's filter: {os.strerror(-status)}.")


@cache
def _library() -> ctypes.CDLL:
    try:
        library = ctypes.CDLL(LIBRARY)
    except OSError as error:
        raise SandboxFault(f"{LIBRARY} is not installed.") from error
    library.seccomp_init.restype = ctypes.c_void_p
    library.seccomp_syscall_resolve_num_arch.restype = ctypes.c_char_p
    return library
