"""Decides which hosts a repository may send us to for its submodules and Git LFS files, and with which credentials."""

from collections.abc import Callable
from dataclasses import dataclass

from django.conf import settings

from fullbench.errors import Refusal
from mining import repository_urls
from mining.access import ANONYMOUS, Access


class Unavailable(Exception):
    """A submodule or a Git LFS file cannot be had, and trying again would not help. The message is one sentence."""


@dataclass(frozen=True)
class HostRules:
    """The rules that a source's own repository is fetched under. The defaults are those of a public source."""

    # A private source in the local workspace may name any host. Every other is held to FULLBENCH_GIT_HOSTS.
    allows_any_host: bool = False
    # The work is for the machine's operator, so a download may be at a private address.
    is_local: bool = False
    # Returns the credentials for a URL.
    access_for: Callable[[str], Access] = lambda url: ANONYMOUS

    def require_allowed(self, url: str) -> None:
        """Raises Unavailable if the operator has not allowed a URL's host."""
        if self.allows_any_host:
            return
        try:
            repository_urls.require_allowed_host(url.split("/")[2], settings.GIT_HOSTS)
        except Refusal as refusal:
            raise Unavailable(f"{refusal.message} FULLBENCH_GIT_HOSTS allows more.") from None
