"""Decodes the text files of a task or a registry, which people have written, and explains what is wrong with them."""

import tomllib
from typing import Any

from pydantic import ValidationError

from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.util.text import decode_text

MAX_TEXT_BYTES = 2**20


def decode_file(content: bytes, name: str, max_bytes: int = MAX_TEXT_BYTES) -> str:
    """Returns a file's text with Unix line endings, however an editor saved it. Refuses a file that is too large."""
    if len(content) > max_bytes:
        raise Refusal(Code.FILE_TOO_LARGE, f"{name} is over the limit of {max_bytes // 2**20} MiB.")
    return decode_text(content, name).replace("\r\n", "\n")


def parse_toml(content: bytes, name: str) -> dict[str, Any]:
    """Returns the table in a TOML file, or raises a Refusal that names the file."""
    try:
        return tomllib.loads(decode_file(content, name))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise Refusal(Code.BAD_TOML, f"{name} is not TOML: {error}.") from error


def first_problem(error: ValidationError) -> str:
    """Returns the first error of a pydantic ValidationError as a sentence that names the field and omits its value."""
    problem = error.errors(include_input=False)[0]
    field = ".".join(map(str, problem["loc"]))[:100]
    return f"{field or 'it'}: {problem['msg']}."
