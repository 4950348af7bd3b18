"""Handles credentials in a URL, as in https://USER:PASSWORD@host/simple, so that they are never shown or stored."""

import base64
import re
from urllib.parse import unquote

# The second alternative is a password with an unescaped slash in it. A port, as in host:8080/feed@view, is not one.
_CREDENTIALS = re.compile(r"(?<=://)([^/]*|[^/:@\[]*:(?!\d+/)(?:(?!://)[^@])*)@")


def strip_credentials(url: str) -> str:
    """Returns the URL without its user and password."""
    return _CREDENTIALS.sub("", url, count=1)


def authorization_header(url: str) -> str:
    """Returns the value of the Authorization header for the URL's credentials, or "" if it has none."""
    match = _CREDENTIALS.search(url)
    if not match:
        return ""
    user, _, password = match[1].partition(":")
    return "Basic " + base64.b64encode(f"{unquote(user)}:{unquote(password)}".encode()).decode()


def redact_password(text: str, url: str) -> str:
    """Returns `text` with the password of `url` replaced by "[key]", whether it is plain, URL-encoded or in base64.

    If the URL has a user and no password, the user is replaced, since it may be a token.
    """
    match = _CREDENTIALS.search(url)
    if not match:
        return text
    user, _, password = match[1].partition(":")
    # A token may be given as the user, with no password.
    secret = password or user
    for form in (authorization_header(url).removeprefix("Basic "), secret, unquote(secret)):
        if form:
            text = text.replace(form, "[key]")
    return text
