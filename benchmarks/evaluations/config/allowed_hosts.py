"""Checks the hosts that an evaluation lets its agents reach. A code forge is never allowed, since it has the fix."""

import re
from collections.abc import Collection, Iterator
from urllib.parse import urlsplit

from django.conf import settings

from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.host import remote_hosts
from mining.models import Source

# These domains and their subdomains are forges. The last few are proxies that serve any forge's files.
_FORGES = """
    github.com github.io github.dev githubusercontent.com githubassets.com ghcr.io ghe.com gitlab.com gitlab.io
    gitlab-dedicated.com bitbucket.org bitbucket.io codeberg.org codeberg.page sr.ht gitea.com gitee.com gitcode.com
    sourceforge.net sf.net launchpad.net pagure.io dev.azure.com visualstudio.com googlesource.com kernel.org
    savannah.gnu.org savannah.nongnu.org salsa.debian.org invent.kde.org framagit.org opendev.org repo.or.cz
    sourcegraph.com softwareheritage.org jsdelivr.net githack.com statically.io proxy.golang.org archive.org
    goproxy.io goproxy.cn esm.sh gitclone.com ghproxy.com gitmirror.com
"""
_FORGE_LIKE_NAME = re.compile(
    r"(^|[.-])(c?git|hg|svn|goproxy|gitlab|github|ghe|gitea|forgejo|gogs|gerrit|bitbucket|codecommit)\d*[.-]"
)


def parse_allowed_host(text: str, source: Source | None, is_local: bool) -> str:
    """Returns HOST or HOST:PORT from a host or URL that an evaluation lets its agents reach. Ports 80 and 443 are
    dropped.

    Refuses a malformed name, an IP address, a code forge, and any host that this site does not let the workspace reach.
    `is_local` says whether the workspace is the local one.
    """
    match = re.fullmatch(r"(?:https?://)?([^/:]*?)\.?(?::(\d{1,5}))?(?:/.*)?", text.strip().lower())
    host = match[1] if match else ""
    port = int(match[2]) if match and match[2] else 443
    if not match or not remote_hosts.is_hostname(host) or port not in range(1, 2**16):
        raise Refusal(Code.BAD_HOST, "Give a host's whole name, such as pypi.org, with no * and no login.")
    if re.fullmatch(r"\d+|0x.*", host.rpartition(".")[2]):
        raise Refusal(Code.BAD_HOST, "Give a host by its name. An address could be a forge's.")
    if _FORGE_LIKE_NAME.search(host) or _is_within(host, [*_FORGES.split(), *_configured_forges(source)]):
        message = f"{host} is a code forge, or serves one's files, so an agent could fetch the fix from it."
        raise Refusal(Code.FORGE_HOST, message, "A forge can never be approved.")
    remote_hosts.require_reachable(host, is_local)
    return host if port in (80, 443) else f"{host}:{port}"


def _configured_forges(source: Source | None) -> Iterator[str]:
    """Returns the host names of the forges and git mirrors configured for the benchmark's source or this site."""
    urls = [source.repository, source.parsed_settings.forge.url] if source else []
    urls += [pair.partition("=")[2].strip() for pair in settings.GIT_MIRRORS]
    urls += settings.FORGE_URLS.values()
    urls += [f"//{host}" for host in settings.GIT_HOSTS]
    return filter(None, (urlsplit(url).hostname for url in urls))


def _is_within(host: str, domains: Collection[str]) -> bool:
    return any(host == domain or host.endswith(f".{domain}") for domain in domains)
