"""Reading one setting from the environment, as people type it. A wrong one is refused by its name."""

import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured

from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.util.text import decode_text

# What the settings have asked for, and what is read elsewhere.
_known = {"FULLBENCH_TOKEN", "FULLBENCH_TOKEN_FILE"}
# As `openssl rand -base64` and `base64` write a long secret.
_WRAPPED = r"(([A-Za-z0-9+/]{64}|[A-Za-z0-9+/]{76})\n)+[A-Za-z0-9+/=]+"


def source_variable(name: str) -> str:
    """The variable that gives this setting: its own, or else NAME_FILE."""
    return f"{name}_FILE" if not _value(name) and _value(f"{name}_FILE") else name


def is_given(name: str) -> bool:
    """Even if it is empty."""
    return name in os.environ or f"{name}_FILE" in os.environ


def text(name: str, default: str = "") -> str:
    value = _read(name)
    # A secret may start with #.
    if source_variable(name) == name or not re.search(r"\s", value):
        return value or default
    lines = _uncommented(name, value)
    if len(lines) > 1 and not re.fullmatch(_WRAPPED, "\n".join(lines)):
        raise ImproperlyConfigured(
            f"{source_variable(name)} names a file of several lines. It should hold the one value alone."
        )
    return "\n".join(lines)


def choice(name: str, *choices: str) -> str:
    """The first is the default."""
    if (value := _unquoted(name, choices[0]).lower()) not in choices:
        raise _wrong(name, f"be {' or '.join(choices)}", value)
    return value


def number(name: str, default: int, least: int = 1) -> int:
    value = _unquoted(name, str(default))
    if not (re.fullmatch("[0-9]{1,10}", value) and least <= int(value) < 2**31):
        raise _wrong(name, f"be a whole number, {least} or more", value)
    return int(value)


def switch(name: str, default: str = "off") -> bool:
    on, off = ("on", "1", "true", "yes", "y", "ok"), ("off", "0", "false", "no", "n")
    if (value := _unquoted(name, default).lower()) not in (*on, *off):
        raise _wrong(name, "be on or off", value)
    return value in on


def folder(name: str, default: str) -> Path:
    return Path(_unquoted(name, default)).expanduser().resolve()


def items(name: str) -> list[str]:
    """No part of a comment may become an item, which could be a secret key."""
    value = _read(name)
    lines = (
        value.splitlines()
        if source_variable(name) == name
        else _uncommented(name, re.sub(r"[ \t]#[^\r\n]*", "", value))
    )
    return [item.strip() for line in lines for item in line.split(",") if item.strip()]


def keys(name: str) -> list[str]:
    """Commas alone are what `$NEW,$OLD` gives with neither set, and must not pass for having no keys."""
    if not (found := items(name)) and _value(source_variable(name)):
        raise _wrong(name, "hold a key, and has only commas")
    return found


def origin(name: str) -> str:
    value = _unquoted(name).rstrip("/").lower()
    if value and not re.fullmatch(r"https?://([\w.-]+|\[[0-9a-f:]+\])(:\d{1,5})?", value):
        raise _wrong(name, "look like https://bench.example.org, with nothing after the host")
    return value


def service(name: str, schemes: str, parse: Callable[[str], Mapping[str, Any]], part: str, like: str) -> dict[str, Any]:
    """What `parse` makes of a URL, which must give that part. It holds a password, so no error repeats it."""
    if not (url := _unquoted(name)):
        return {}
    with suppress(ValueError):
        # A bare slash in a password ends the host early.
        is_plain = re.match(f"({schemes})://", url) and (url.startswith("sqlite") or "@" not in urlsplit(url).path)
        if is_plain and (parsed := parse(url)).get(part):
            return dict(parsed)
    raise _wrong(name, f"look like {like}. In a password, write / as %2F, # as %23 and ? as %3F")


def unused() -> list[str]:
    """Variables that look like ours and do nothing: misspelt, overruled, or of no use without another."""
    ours = {name for name, value in os.environ.items() if re.match("FULLBENCH_(?!KEY_)", name) and value.strip()}
    overruled = {f"{name}_FILE" for name in _known if _value(name) and _value(f"{name}_FILE")}
    return sorted(ours - _known | overruled)


def as_refusal(error: ImproperlyConfigured) -> Refusal:
    step = "Mend it and try again. docs/settings.md describes each."
    return Refusal(Code.BAD_SETTING, f"A setting is wrong. {error}", step)


def _value(variable: str) -> str:
    return os.environ.get(variable, "").strip()


def _read(name: str) -> str:
    """From that variable, or else from the file that NAME_FILE names."""
    _known.update([name, f"{name}_FILE"])
    if (variable := source_variable(name)) == name:
        return _value(name)
    if not os.path.exists(path := os.path.expanduser(_bare(_value(variable)))):
        # Not repeated, since it may be the secret itself.
        raise ImproperlyConfigured(f"{variable} names no file that can be found. It takes a path, and {name} a value.")
    try:
        content = decode_text(Path(path).read_bytes(), path)
    except OSError as error:
        raise ImproperlyConfigured(f"{variable} names {path}, which cannot be read: {error.strerror}.") from error
    except Refusal as error:
        raise ImproperlyConfigured(f"{variable} names {path}, which is not UTF-8 text.") from error
    if "\0" in content:
        raise ImproperlyConfigured(f"{variable} names {path}, which is not UTF-8 text: it holds a NUL.")
    if not content.strip():
        why = "is empty" if os.path.isfile(path) else "gave nothing. Each process reads it, so it cannot be a pipe"
        raise ImproperlyConfigured(f"{variable} names {path}, which {why}.")
    return content.strip()


def _uncommented(name: str, content: str) -> list[str]:
    if lines := [line for line in map(str.strip, content.splitlines()) if line and not line.startswith("#")]:
        return lines
    raise _wrong(name, "be more than comments")


def _unquoted(name: str, default: str = "") -> str:
    """For a value that cannot start with a quote. Docker's --env-file keeps those that a shell would take off."""
    return _bare(text(name)) or default


def _bare(value: str) -> str:
    return re.sub(r"""^(["'])(.*)\1$""", r"\2", value)


def _wrong(name: str, must: str, value: str = "") -> ImproperlyConfigured:
    """What a file holds is not repeated: the wrong file may have been named, and it may hold a secret."""
    if source_variable(name) != name:
        return ImproperlyConfigured(
            f"What is in {_value(source_variable(name))}, which {source_variable(name)} names, must {must}."
        )
    return ImproperlyConfigured(f"{name} must {must}{f', not {value!r}' if value else ''}.")
