"""Reads the files that people name on the command line, and the secrets that they type or pipe in."""

import argparse
import getpass
import sys
from pathlib import Path

from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.util.text import decode_text


def disk_path(typed: str) -> Path:
    """Parses a command-line argument as an absolute path. Rejects `-`, which other arguments take to mean a pipe."""
    if typed == "-":
        raise argparse.ArgumentTypeError("this takes a path, and cannot use a pipe")
    return Path(typed).expanduser().resolve()


def read_bytes(name: str, limit: int) -> bytes:
    """Reads a file, or standard input if its name is `-`. Refuses one of more than `limit` bytes."""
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
    """Returns the text of a file, or of standard input if its name is `-`, without any byte-order mark.

    Refuses input of more than `limit` bytes, and input that is neither UTF-8 nor UTF-16 with a byte-order mark.
    """
    return decode_text(read_bytes(name, limit), name)


def read_secret(prompt: str) -> str:
    """Returns a secret that is typed at a hidden prompt, or read from standard input if that is not a terminal."""
    return getpass.getpass(prompt) if sys.stdin.isatty() else read_text("-", 10_000)
