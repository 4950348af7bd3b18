"""Reads settings from environment variables with django-environ, and refuses a wrong one by its name.

A setting NAME can also be read from the file that NAME_FILE names. The library's own `FileAwareEnv` and casts are not
used, because they let a mistake through or repeat it: a misspelt boolean counts as false, and an error shows a secret
that was given in place of its path.
"""

import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured

from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.util.text import decode_text

_FALSE_STRINGS = ("off", "0", "false", "no", "n")
# A long secret, as `openssl rand -base64` and `base64` wrap it over several lines.
_WRAPPED_BASE64 = r"(([A-Za-z0-9+/]{64}|[A-Za-z0-9+/]{76})\n)+[A-Za-z0-9+/=]+"
# Every variable that has been asked for, and those that only a command reads.
_known_variables = {"FULLBENCH_TOKEN", "FULLBENCH_TOKEN_FILE"}


class _VariablesAndFiles:
    """A mapping that reads a setting from the environment variable NAME, or else from the file that NAME_FILE names.

    django-environ reads it in place of `os.environ`. A blank variable counts as unset. Each name that is asked for is
    recorded, so that `unused_variables` can report the other variables.
    """

    def __getitem__(self, name: str) -> str:
        _known_variables.update([name, f"{name}_FILE"])
        value = _read_file(name) if _is_from_file(name) else _raw_value(name)
        if not value:
            raise KeyError(name)
        # Unescaped, a secret that starts with $ would be taken for the name of another variable.
        return value.replace("$", r"\$")


_env = environ.Env()
_env.ENVIRON = _VariablesAndFiles()
_env.escape_proxy = True


def text(name: str, default: str = "") -> str:
    """Returns the text of the environment variable `name`, or else of the file that NAME_FILE names, or else `default`.

    Quotes are kept, since a secret may start with a quote. In a file, comment lines are skipped, and a value of several
    lines raises `ImproperlyConfigured` unless it is wrapped base64.
    """
    value: str = _env.str(name, default="")
    # A file that holds a single word has no comments, so a secret may start with #.
    if not _is_from_file(name) or not re.search(r"\s", value):
        return value or default
    lines = _uncommented_lines(name, value)
    if len(lines) > 1 and not re.fullmatch(_WRAPPED_BASE64, "\n".join(lines)):
        raise ImproperlyConfigured(f"{name}_FILE names a file of several lines. It should hold the one value alone.")
    return "\n".join(lines)


def choice(name: str, *choices: str) -> str:
    """Reads the environment variable `name` (or NAME_FILE's file) as one of `choices`, ignoring case.

    The first choice is the default. Any other value raises `ImproperlyConfigured`.
    """
    value = _unquoted(name).lower() or choices[0]
    if value not in choices:
        raise _invalid(name, f"be {' or '.join(choices)}", value)
    return value


def integer(name: str, default: int, minimum: int = 1) -> int:
    """Reads the environment variable `name` (or NAME_FILE's file) as a whole number, or `default` if it is unset.

    Raises `ImproperlyConfigured` unless the number is at least `minimum`, and below 2**31 so that it fits a database
    column.
    """
    value = _unquoted(name) or str(default)
    if not (re.fullmatch("[0-9]{1,10}", value) and minimum <= int(value) < 2**31):
        raise _invalid(name, f"be a whole number, {minimum} or more", value)
    return int(value)


def boolean(name: str, default: bool = False) -> bool:
    """Reads the environment variable `name` (or NAME_FILE's file) as a boolean, or returns `default` if it is unset.

    Raises `ImproperlyConfigured` unless the value is `on`, `off`, or a synonym such as `true` or `0`.
    """
    value = _unquoted(name).lower()
    if value and value not in (*_env.BOOLEAN_TRUE_STRINGS, *_FALSE_STRINGS):
        raise _invalid(name, "be on or off", value)
    return bool(_env.parse_value(value, bool)) if value else default


def folder(name: str, default: str) -> Path:
    """Reads the environment variable `name` (or NAME_FILE's file), or else `default`, as an absolute path.

    `~` is expanded. The folder need not exist, and is not created.
    """
    return Path(_unquoted(name) or default).expanduser().resolve()


def items(name: str) -> list[str]:
    """Reads the environment variable `name` (or NAME_FILE's file) as a list, which is empty if the variable is unset.

    Items are separated by commas or line breaks. In a file, `#` comments are skipped.
    """
    value: str = _env.str(name, default="")
    if _is_from_file(name):
        # No part of a comment may become an item, since an item could be used as a secret key.
        lines = _uncommented_lines(name, re.sub(r"[ \t]#[^\r\n]*", "", value))
    else:
        lines = value.splitlines()
    return [item for item in _env.parse_value(",".join(lines), [str.strip]) if item]


def key_list(name: str) -> list[str]:
    """Reads the environment variable `name` (or NAME_FILE's file) as a list of secret keys, or [] if it is unset.

    A value of only commas raises `ImproperlyConfigured`. That is what a shell makes of `$NEW,$OLD` when neither is set.
    """
    keys = items(name)
    if not keys and _raw_value(source_variable(name)):
        raise _invalid(name, "hold a key, and has only commas")
    return keys


def origin(name: str) -> str:
    """Reads the environment variable `name` (or NAME_FILE's file) as a lower-case origin, or returns "" if it is unset.

    Raises `ImproperlyConfigured` unless the value is an http or https URL with only a host and an optional port.
    """
    value = _unquoted(name).rstrip("/").lower()
    if value and not re.fullmatch(r"https?://([\w.-]+|\[[0-9a-f:]+\])(:\d{1,5})?", value):
        raise _invalid(name, "look like https://bench.example.org, with nothing after the host")
    return value


def database_url(name: str) -> dict[str, Any]:
    """Reads a database's URL from the environment variable `name` (or NAME_FILE's file), as an entry for DATABASES.

    Returns {} if it is unset. Raises `ImproperlyConfigured` unless it is a valid PostgreSQL or SQLite URL.
    """
    example = "postgres://USER:PASSWORD@HOST/NAME"
    return _service_url(name, "postgres|postgresql|sqlite", _env.db_url_config, "NAME", example)


def email_url(name: str) -> dict[str, Any]:
    """Reads an SMTP URL from the environment variable `name` (or NAME_FILE's file), as Django's EMAIL_* settings.

    Returns {} if it is unset. Raises `ImproperlyConfigured` if the URL is malformed.
    """
    example = "smtp+tls://USER:PASSWORD@HOST:587"
    return _service_url(name, r"smtps?|smtp\+(tls|ssl)", _env.email_url_config, "EMAIL_HOST", example)


def source_variable(name: str) -> str:
    """Returns the name of the environment variable that supplies a setting.

    This is NAME_FILE if only NAME_FILE has a value, and otherwise NAME.
    """
    return f"{name}_FILE" if _is_from_file(name) else name


def is_set(name: str) -> bool:
    """Returns whether NAME or NAME_FILE is in the environment, even with an empty value."""
    return name in os.environ or f"{name}_FILE" in os.environ


def unused_variables() -> list[str]:
    """Returns the names of the FULLBENCH_ environment variables that are set but have no effect.

    Such a variable is misspelt, is a NAME_FILE that NAME overrides, or is read only when some other setting is present.
    """
    present = {name for name in os.environ if re.match("FULLBENCH_(?!KEY_)", name) and _raw_value(name)}
    overridden = {f"{name}_FILE" for name in _known_variables if _raw_value(name) and _raw_value(f"{name}_FILE")}
    return sorted((present - _known_variables) | overridden)


def as_refusal(error: ImproperlyConfigured) -> Refusal:
    """Converts an error in the settings into the refusal that the command line reports."""
    step = "Fix it and try again. docs/reference/settings.md describes every setting."
    return Refusal(Code.BAD_SETTING, f"A setting is wrong. {error}", step)


def _service_url(
    name: str, schemes: str, parse: Callable[[str], Mapping[str, Any]], required_key: str, example: str
) -> dict[str, Any]:
    """Parses the setting that holds a database's or a mail server's URL, and returns {} if the setting is unset.

    The URL may hold a password, so no error quotes it.
    """
    url = _unquoted(name)
    if not url:
        return {}
    with suppress(ValueError):
        # An unescaped slash in the password ends the host early, and leaves the @ in the path.
        has_bare_slash = not url.startswith("sqlite") and "@" in urlsplit(url).path
        if re.match(f"({schemes})://", url) and not has_bare_slash:
            config = parse(url)
            if config.get(required_key):
                return dict(config)
    raise _invalid(name, f"look like {example}. In a password, write / as %2F, # as %23 and ? as %3F")


def _raw_value(variable: str) -> str:
    return os.environ.get(variable, "").strip()


def _is_from_file(name: str) -> bool:
    return not _raw_value(name) and bool(_raw_value(f"{name}_FILE"))


def _read_file(name: str) -> str:
    variable = f"{name}_FILE"
    path = os.path.expanduser(_strip_quotes(_raw_value(variable)))
    if not os.path.exists(path):
        # The path is not repeated, since it may be the secret itself.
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
        problem = "is empty" if os.path.isfile(path) else "gave nothing. Each process reads it, so it cannot be a pipe"
        raise ImproperlyConfigured(f"{variable} names {path}, which {problem}.")
    return content.strip()


def _uncommented_lines(name: str, content: str) -> list[str]:
    lines = [line for line in map(str.strip, content.splitlines()) if line and not line.startswith("#")]
    if not lines:
        raise _invalid(name, "be more than comments")
    return lines


def _unquoted(name: str) -> str:
    """Reads a setting and removes any quotes around its value, since Docker's --env-file leaves quotes in."""
    return _strip_quotes(text(name))


def _strip_quotes(value: str) -> str:
    return re.sub(r"""^(["'])(.*)\1$""", r"\2", value)


def _invalid(name: str, requirement: str, value: str = "") -> ImproperlyConfigured:
    """Returns the error that says that a setting's value does not meet `requirement`.

    A value that was read from a file is never quoted, since the file may hold some other secret.
    """
    if _is_from_file(name):
        path = _raw_value(f"{name}_FILE")
        return ImproperlyConfigured(f"What is in {path}, which {name}_FILE names, must {requirement}.")
    if value:
        return ImproperlyConfigured(f"{name} must {requirement}, not {value!r}.")
    return ImproperlyConfigured(f"{name} must {requirement}.")
