"""Logins that are written into a URL, as in https://USER:PASSWORD@host/simple. They are never shown or stored."""

import base64
import re
from urllib.parse import unquote

# The second form is a password with a bare slash in it. A port, as in host:8080/feed@view, is not one.
_LOGIN = re.compile(r"(?<=://)([^/]*|[^/:@\[]*:(?!\d+/)(?:(?!://)[^@])*)@")


def strip_credentials(url: str) -> str:
    return _LOGIN.sub("", url, count=1)


def authorization_header(url: str) -> str:
    """Returns the value of the Authorization header for the URL's login, or "" if it has none."""
    if not (found := _LOGIN.search(url)):
        return ""
    user, _, password = found[1].partition(":")
    return "Basic " + base64.b64encode(f"{unquote(user)}:{unquote(password)}".encode()).decode()


def redact_password(text: str, url: str) -> str:
    """Returns the text without the URL's password, in any form in which a program may print that."""
    if not (found := _LOGIN.search(url)):
        return text
    user, _, password = found[1].partition(":")
    # A token may be given as the user, with no password.
    secret = password or user
    for form in filter(None, (authorization_header(url).removeprefix("Basic "), secret, unquote(secret))):
        text = text.replace(form, "[key]")
    return text
