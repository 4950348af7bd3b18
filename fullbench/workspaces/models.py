"""The tables of users, workspaces, members, invitations, API tokens and provider keys."""

from datetime import timedelta
from typing import ClassVar, Self

from allauth.account.models import EmailAddress
from django.contrib.auth.models import AbstractBaseUser, BaseUserManager, PermissionsMixin
from django.core.mail import send_mail
from django.db import models
from django.db.models import Q
from django.db.models.functions import Now
from django.urls import reverse

from fullbench.error_codes import Code
from fullbench.errors import Refusal


class UserManager(BaseUserManager["User"]):
    """The manager of users, which stores and looks up email addresses in lower case."""

    def create_user(self, email: str, password: str | None = None, **fields: bool) -> "User":
        user = self.model(email=email.strip().lower(), **fields)
        user.set_password(password)
        user.save()
        return user

    def create_superuser(self, email: str, password: str | None = None) -> "User":
        return self.create_user(email, password, is_staff=True, is_superuser=True)

    def get_by_natural_key(self, username: str | None) -> "User":
        return self.get(email=(username or "").strip().lower())


class User(AbstractBaseUser, PermissionsMixin):
    """An account, which is identified by its primary email address."""

    email = models.EmailField(unique=True)
    is_staff = models.BooleanField(default=False)
    is_active = models.BooleanField(default=True)
    date_joined = models.DateTimeField(auto_now_add=True)

    objects: ClassVar[UserManager] = UserManager()
    USERNAME_FIELD = EMAIL_FIELD = "email"

    def addresses(self) -> set[str]:
        """Returns the user's primary email address and every other one that they have verified."""
        verified = EmailAddress.objects.filter(user=self, verified=True).values_list("email", flat=True)
        return {self.email, *verified}


class Workspace(models.Model):
    """A personal or team space that owns benchmarks, provider keys and credits."""

    class Kind(models.TextChoices):
        PERSONAL = "personal"
        TEAM = "team"

    name = models.CharField(max_length=100)
    kind = models.CharField(max_length=10, choices=Kind)
    is_local = models.BooleanField(default=False, help_text="The workspace that the command line acts in.")
    person = models.OneToOneField(User, models.PROTECT, null=True, editable=False, help_text="If it is personal.")
    monthly_attempts = models.PositiveIntegerField(
        null=True, blank=True, help_text="Public attempts in a UTC month. Empty takes FULLBENCH_MONTHLY_ATTEMPTS."
    )
    created_at = models.DateTimeField(auto_now_add=True)
    deleted_at = models.DateTimeField(
        null=True, editable=False, help_text="A deleted one has no members, and holds only what must stay."
    )

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["is_local"], condition=Q(is_local=True), name="one_local_workspace")
        ]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("members", args=[self.pk])

    def primary_owner(self) -> User:
        return self.members.get(role=Role.PRIMARY_OWNER).user

    def label_for_staff(self) -> str:
        """Returns the workspace's name with its owner and its id, since many workspaces have the same name."""
        owners = [member.user.email for member in self.members.all() if member.role == Role.PRIMARY_OWNER]
        return f"{self.name} ({', '.join([*owners, f'no. {self.pk}'])})"

    def mail_primary_owner(self, subject: str, body: str) -> None:
        """Emails the workspace's primary owner. A deleted workspace has none, and nothing is sent."""
        owners = self.members.filter(role=Role.PRIMARY_OWNER).values_list("user__email", flat=True)
        send_mail(f"[Fullbench] {subject}", body, None, list(owners))

    def lock(self) -> None:
        """Locks the workspace until the transaction ends, to serialise changes to its credits, members and keys."""
        Workspace.objects.select_for_update(no_key=True).get(pk=self.pk)
        self.refresh_from_db(fields=["monthly_attempts"])


class Role(models.TextChoices):
    """A member's role in a workspace: member, owner or primary owner. Each may do all that the earlier ones may."""

    MEMBER = "member"
    OWNER = "owner"
    PRIMARY_OWNER = "primary_owner"


class Member(models.Model):
    """A user's membership of one workspace. Every action takes the member who is acting."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="members")
    user = models.ForeignKey(User, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=20, choices=Role)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["workspace", "user"], name="one_role_each"),
            models.UniqueConstraint(fields=["workspace"], condition=Q(role="primary_owner"), name="one_primary_owner"),
        ]

    def has_role(self, role: Role) -> bool:
        """Returns whether the member has this role or a higher one."""
        return Role.values.index(self.role) >= Role.values.index(role)

    def require(self, role: Role, workspace_id: int) -> None:
        """Refuses unless this member is in the workspace with id `workspace_id`, and has `role` or a higher role."""
        if workspace_id != self.workspace_id:
            raise Refusal(Code.NOT_FOUND, "Your workspace has no such thing.", "Check which workspace you are in.")
        if not self.has_role(role):
            raise Refusal(
                Code.ROLE_REQUIRED,
                f"That takes the role of {role.label.lower()}.",
                "Ask the workspace's primary owner.",
            )


class InvitationQuerySet(models.QuerySet["Invitation"]):
    def open(self) -> Self:
        """Selects the invitations that have neither ended nor expired."""
        return self.filter(ended_at=None, created_at__gt=Now() - Invitation.LIFETIME)

    def to(self, user: User) -> Self:
        """Selects the open invitations to the email addresses that a user has verified.

        An invitation is left out if the user was removed from its workspace while it was open.
        """
        verified = EmailAddress.objects.filter(user=user, verified=True).values("email")
        return self.open().filter(email__in=verified).exclude(closed_to=user)


class Invitation(models.Model):
    """An invitation for the owner of an email address to join a workspace."""

    LIFETIME = timedelta(days=14)

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="invitations")
    email = models.EmailField(db_index=True)
    role = models.CharField(max_length=20, choices=Role)
    created_at = models.DateTimeField(auto_now_add=True)
    created_by = models.ForeignKey(User, models.CASCADE, related_name="+")
    ended_at = models.DateTimeField(null=True, help_text="When it was accepted, declined, withdrawn or replaced.")
    closed_to = models.ManyToManyField(
        User, related_name="+", help_text="Those who were removed while it was open. Its address may yet prove theirs."
    )

    objects = InvitationQuerySet.as_manager()

    class Meta:
        ordering = ["pk"]
        constraints = [models.CheckConstraint(condition=~Q(role="primary_owner"), name="no_invitation_to_primary")]


class ApiToken(models.Model):
    """A hashed token with which a program acts as one member."""

    member = models.ForeignKey(Member, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100)
    digest = models.CharField(max_length=64, unique=True, help_text="The SHA-256 of the token, which is not kept.")
    last_four = models.CharField(max_length=4)
    scopes = models.JSONField()
    created_at = models.DateTimeField(auto_now_add=True)
    used_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["pk"]


class ProviderKey(models.Model):
    """A workspace's encrypted key for a model provider or a host. A revoked key keeps its row, but not its secret."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="keys")
    provider = models.CharField(max_length=200, help_text="A provider, or a host.")
    sealed = models.BinaryField(help_text="Encrypted, and erased when the key is revoked.")
    last_four = models.CharField(max_length=4)
    anthropic_workspace = models.CharField(
        max_length=100, blank=True, help_text="The id to send with an Anthropic key that has no single workspace."
    )
    limit_microdollars = models.BigIntegerField(null=True, help_text="The most that one attempt may spend on it.")
    created_at = models.DateTimeField(auto_now_add=True)
    created_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    revoked_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["provider", "pk"]
        constraints = [
            models.UniqueConstraint(
                fields=["workspace", "provider"], condition=Q(revoked_at=None), name="one_key_a_provider"
            )
        ]

    def __str__(self) -> str:
        return f"{self.provider} key …{self.last_four}"
