"""The files that people name on the command line."""

import argparse
import getpass
import sys
from pathlib import Path

from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.util.text import decode_text


def disk_path(typed: str) -> Path:
    """The type of an argument that cannot be a pipe."""
    if typed == "-":
        raise argparse.ArgumentTypeError("this takes a path, and cannot use a pipe")
    return Path(typed).expanduser().resolve()


def read_bytes(name: str, limit: int) -> bytes:
    """`-` is standard input."""
    try:
        if name == "-":
            content = sys.stdin.buffer.read(limit + 1)
        else:
            with Path(name).expanduser().open("rb") as file:
                content = file.read(limit + 1)
    except OSError as error:
        raise Refusal(Code.UNREADABLE_FILE, f"{name} cannot be read: {error.strerror}.", "Check the path.") from error
    if len(content) > limit:
        raise Refusal(Code.FILE_TOO_LARGE, f"{name} is over the limit of {limit:,} bytes.", "Check the path.")
    return content


def read_text(name: str, limit: int) -> str:
    return decode_text(read_bytes(name, limit), name)


def read_secret(asking: str) -> str:
    """Asked for unseen at a terminal, and otherwise taken from standard input."""
    return getpass.getpass(asking) if sys.stdin.isatty() else read_text("-", 10_000)
