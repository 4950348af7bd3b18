"""The credentials with which a workspace reaches its private repository and its package indexes."""

from dataclasses import dataclass, field
from urllib.parse import urlsplit

from fullbench.host import remote_hosts
from fullbench.workspaces import provider_keys
from fullbench.workspaces.models import Workspace
from mining.source_settings import SourceSettings
from sandboxes.builds.indexes import Indexes


@dataclass(frozen=True)
class Access:
    """The credentials with which git fetches a repository: a token, and an extra certificate authority to trust.

    `workspace` is the id of the workspace that gets a separate mirror of a private repository. The defaults mean
    anonymous access.
    """

    # The workspace that gets a mirror of its own. All workspaces share the mirror of a public repository.
    workspace: int | None = None
    token: str = field(default="", repr=False)
    # One more certificate authority to trust, as PEM.
    authority: str = ""


ANONYMOUS = Access()


def for_private_repository(workspace: Workspace, url: str, settings: SourceSettings) -> Access:
    """Returns the credentials for a private repository: the workspace's token for its host, and any extra certificate.

    A local path gets anonymous access. The operator's forge token is never included, since it might give access to
    other people's code.
    """
    if url.startswith("/"):
        return ANONYMOUS
    token = provider_keys.key_for_host(workspace, urlsplit(url).hostname or "")
    return Access(workspace.pk, token, settings.certificate)


def package_indexes(workspace: Workspace, settings: SourceSettings) -> Indexes:
    """Returns the package indexes that a source's settings name, with the workspace's logins for them."""
    hosts = settings.index.hosts
    logins = {host: login for host in hosts if (login := provider_keys.key_for_host(workspace, host))}
    private_hosts = frozenset(host for host in hosts if remote_hosts.may_be_private(host, workspace.is_local))
    return Indexes(settings.index.urls, settings.certificate, logins, private_hosts)
