"""A workspace's public face."""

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
MOST_HANDLES = 10

_LOCAL = "local"


def current_terms() -> str:
    return newest.text if (newest := Terms.objects.last()) else DEFAULT_TERMS


def terms_digest() -> str:
    return digest_of(current_terms())


def save_profile(
    member: Member, handle: str, name: str, link: str, agrees_to: str = "", hears_of_models: bool = True
) -> Creator:
    """The first time, its person must agree to the terms, which are named by their digest."""
    workspace = member.workspace
    member.require(Role.PRIMARY_OWNER, workspace.pk)
    try:
        with transaction.atomic():
            workspace.lock()
            creator = find_profile(workspace) or Creator(workspace=workspace)
            creator.handle = _handle(handle, creator) if handle.strip() or not creator.pk else creator.handle
            creator.name, creator.link, creator.hears_of_models = _name(name), _link(link), hears_of_models
            if not creator.pk:
                _agree(creator, member, agrees_to)
            creator.save()
            creator.handles.get_or_create(name=creator.handle)
    except IntegrityError as error:
        raise Refusal(Code.BAD_HANDLE, f"The handle {creator.handle} is taken.", "Choose another.") from error
    return creator


def find_profile(workspace: Workspace) -> Creator | None:
    """The local workspace always has one."""
    if (creator := Creator.objects.filter(workspace=workspace).first()) or not workspace.is_local:
        return creator
    with transaction.atomic():
        creator, _ = Creator.objects.get_or_create(workspace=workspace, defaults={"handle": _LOCAL, "name": _LOCAL})
        Handle.objects.get_or_create(name=creator.handle, creator=creator)
    return creator


def has_profile(workspace: Workspace) -> bool:
    return workspace.is_local or Creator.objects.filter(workspace=workspace).exists()


def require_profile(workspace: Workspace) -> Creator:
    if creator := find_profile(workspace):
        return creator
    link = site.origin() + reverse("creator-profile", args=[workspace.pk])
    step = f"Its primary owner must make one, and agree to the creator terms, at {link}"
    raise Refusal(Code.HUMAN_ACTION_REQUIRED, "This workspace has no creator profile.", step, link)


def _handle(typed: str, creator: Creator) -> str:
    handle = addresses.parse_slug(typed.strip().removeprefix("@"), Code.BAD_HANDLE, "a handle")
    held = list(creator.handles.values_list("name", flat=True)) if creator.pk else []
    if handle in held:
        return handle
    if handle in ("admin", _LOCAL, "staff") or "fullbench" in handle:
        raise Refusal(Code.BAD_HANDLE, f"The handle {handle} is reserved.", "Choose another.")
    if len(held) >= MOST_HANDLES:
        raise Refusal(
            Code.BAD_HANDLE, f"A creator can have had {MOST_HANDLES} handles.", "Use one of your earlier ones."
        )
    return handle


def _agree(creator: Creator, member: Member, digest: str) -> None:
    if not digest:
        raise Refusal(Code.TERMS_REQUIRED, "A creator must agree to the terms.")
    if digest != digest_of(text := current_terms()):
        raise Refusal(Code.TERMS_REQUIRED, "The terms have just changed.", "Read them again, and agree.")
    creator.agreed_by, creator.agreed_at, creator.agreed_to = member.user, timezone.now(), text


def _name(typed: str) -> str:
    if not 1 <= len(name := one_line(typed)) <= 100:
        raise Refusal(Code.BAD_NAME, "A name has 1 to 100 characters.")
    return name


def _link(typed: str) -> str:
    if not (link := one_line(typed)):
        return ""
    link = link if "://" in link else f"https://{link}"
    try:
        # With an @ before its path it is an email address, or hides where it leads.
        URLValidator(["http", "https"])(link if len(link) <= 200 and "@" not in link.split("/")[2] else "")
    except ValidationError as error:
        raise Refusal(Code.BAD_LINK, "That is not a web address of up to 200 characters.") from error
    return link
