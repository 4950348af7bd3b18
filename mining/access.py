"""How a workspace reaches its private repository and its package indexes."""

from dataclasses import dataclass, field
from urllib.parse import urlsplit

from fullbench.host import remote_hosts
from fullbench.workspaces import provider_keys
from fullbench.workspaces.models import Workspace
from mining.source_settings import SourceSettings
from sandboxes.builds.indexes import Indexes


@dataclass(frozen=True)
class Access:
    # Whose copy of the repository it is. Public ones share theirs.
    workspace: int | None = None
    token: str = field(default="", repr=False)
    # One more certificate authority, as PEM.
    authority: str = ""


ANONYMOUS = Access()


def for_private_repository(workspace: Workspace, url: str, tuning: SourceSettings) -> Access:
    """Never with the operator's token, which may open what is not this workspace's."""
    if url.startswith("/"):
        return ANONYMOUS
    return Access(workspace.pk, provider_keys.key_for_host(workspace, urlsplit(url).hostname or ""), tuning.certificate)


def package_indexes(workspace: Workspace, tuning: SourceSettings) -> Indexes:
    logins = {host: login for host in tuning.index.hosts if (login := provider_keys.key_for_host(workspace, host))}
    private = frozenset(host for host in tuning.index.hosts if remote_hosts.may_be_private(host, workspace.is_local))
    return Indexes(tuning.index.pypi, tuning.index.npm, tuning.certificate, logins, private)
