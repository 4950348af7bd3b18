"""Creates and edits a workspace's creator profile, which it needs before it can publish or contribute."""

from django.core.exceptions import ValidationError
from django.core.validators import URLValidator
from django.db import IntegrityError, transaction
from django.urls import reverse
from django.utils import timezone

from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.host import site
from fullbench.util.text import one_line
from fullbench.util.values import digest_of
from fullbench.workspaces.models import Member, Role, Workspace
from publishing.actions import addresses
from publishing.models import Creator, Handle, Terms

DEFAULT_TERMS = """\
- You own the titles and descriptions that you publish, and you answer for them.
- A publication is signed and never changes. It shows your specs, your reasons for exclusions, the agents' patches, \
and every run that the workspace has made on the repository.
- You can withdraw a page, but others may keep copies, and its address and digests stay in the public log.
- The operator measures, does not endorse, and may take a page down.
"""
# Old handles are never freed, so their number is limited.
MAX_HANDLES = 10

_LOCAL_HANDLE = "local"


def current_terms() -> str:
    """Returns the creator terms in Markdown: the operator's newest, or else the default ones."""
    newest = Terms.objects.last()
    return newest.text if newest else DEFAULT_TERMS


def terms_digest() -> str:
    """Returns the digest of the current creator terms, which a form sends back to show which terms were agreed to."""
    return digest_of(current_terms())


def save_profile(
    member: Member, handle: str, name: str, link: str, agrees_to: str = "", hears_of_models: bool = True
) -> Creator:
    """Creates or updates the workspace's creator profile, and returns it. Only the primary owner may do this.

    An empty handle keeps the current handle. A new profile needs `agrees_to`, the digest of the creator terms that the
    person was shown. `hears_of_models` says whether the creator wants emails about new models.
    """
    workspace = member.workspace
    member.require(Role.PRIMARY_OWNER, workspace.pk)
    try:
        with transaction.atomic():
            workspace.lock()
            creator = find_profile(workspace) or Creator(workspace=workspace)
            is_new = not creator.pk
            if is_new or handle.strip():
                creator.handle = _parse_handle(handle, creator)
            creator.name = _parse_name(name)
            creator.link = _parse_link(link)
            creator.hears_of_models = hears_of_models
            if is_new:
                _record_agreement(creator, member, agrees_to)
            creator.save()
            creator.handles.get_or_create(name=creator.handle)
    except IntegrityError as error:
        raise Refusal(Code.BAD_HANDLE, f"The handle {creator.handle} is taken.", "Choose another.") from error
    return creator


def find_profile(workspace: Workspace) -> Creator | None:
    """Returns the workspace's creator profile, or None. For the local workspace, a missing profile is created."""
    creator = Creator.objects.filter(workspace=workspace).first()
    if creator or not workspace.is_local:
        return creator
    with transaction.atomic():
        defaults = {"handle": _LOCAL_HANDLE, "name": _LOCAL_HANDLE}
        creator, _ = Creator.objects.get_or_create(workspace=workspace, defaults=defaults)
        Handle.objects.get_or_create(name=creator.handle, creator=creator)
    return creator


def has_profile(workspace: Workspace) -> bool:
    return workspace.is_local or Creator.objects.filter(workspace=workspace).exists()


def require_profile(workspace: Workspace) -> Creator:
    """Returns the workspace's creator profile, or refuses with the URL at which a person can make one."""
    if creator := find_profile(workspace):
        return creator
    url = site.origin() + reverse("creator-profile", args=[workspace.pk])
    step = f"Its primary owner must make one, and agree to the creator terms, at {url}"
    raise Refusal(Code.HUMAN_ACTION_REQUIRED, "This workspace has no creator profile.", step, url=url)


def _parse_handle(text: str, creator: Creator) -> str:
    handle = addresses.parse_slug(text.strip().removeprefix("@"), Code.BAD_HANDLE, "a handle")
    earlier_handles = list(creator.handles.values_list("name", flat=True)) if creator.pk else []
    if handle in earlier_handles:
        return handle
    if handle in ("admin", _LOCAL_HANDLE, "staff") or "fullbench" in handle:
        raise Refusal(Code.BAD_HANDLE, f"The handle {handle} is reserved.", "Choose another.")
    if len(earlier_handles) >= MAX_HANDLES:
        message = f"This creator has had {MAX_HANDLES} handles, which is the limit."
        raise Refusal(Code.BAD_HANDLE, message, "Use one of your earlier ones.")
    return handle


def _record_agreement(creator: Creator, member: Member, shown_digest: str) -> None:
    if not shown_digest:
        raise Refusal(Code.TERMS_REQUIRED, "A creator must agree to the terms.")
    terms = current_terms()
    if shown_digest != digest_of(terms):
        raise Refusal(Code.TERMS_REQUIRED, "The terms have just changed.", "Read them again, and agree.")
    creator.agreed_by = member.user
    creator.agreed_at = timezone.now()
    creator.agreed_to = terms


def _parse_name(text: str) -> str:
    name = one_line(text)
    if not 1 <= len(name) <= 100:
        raise Refusal(Code.BAD_NAME, "A name has 1 to 100 characters.")
    return name


def _parse_link(text: str) -> str:
    link = one_line(text)
    if not link:
        return ""
    if "://" not in link:
        link = f"https://{link}"
    if len(link) > 200 or not _is_plain_web_url(link):
        raise Refusal(Code.BAD_LINK, "That is not a web address of up to 200 characters.")
    return link


def _is_plain_web_url(url: str) -> bool:
    try:
        URLValidator(["http", "https"])(url)
    except ValidationError:
        return False
    # With an @ before its path it is an email address, or hides where it leads.
    return "@" not in url.split("/")[2]
