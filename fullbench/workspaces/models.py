from typing import ClassVar

from django.contrib.auth.models import AbstractBaseUser, BaseUserManager, PermissionsMixin
from django.db import models
from django.db.models import Q

from fullbench.refusal import Refusal


class UserManager(BaseUserManager["User"]):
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
    email = models.EmailField(unique=True)
    is_staff = models.BooleanField(default=False)
    is_active = models.BooleanField(default=True)
    date_joined = models.DateTimeField(auto_now_add=True)

    objects: ClassVar[UserManager] = UserManager()
    USERNAME_FIELD = EMAIL_FIELD = "email"


class Workspace(models.Model):
    class Kind(models.TextChoices):
        PERSONAL = "personal"
        TEAM = "team"

    name = models.CharField(max_length=100)
    kind = models.CharField(max_length=10, choices=Kind)
    is_local = models.BooleanField(default=False, help_text="The workspace that the command line acts in.")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["is_local"], condition=Q(is_local=True), name="one_local_workspace")
        ]

    def __str__(self) -> str:
        return self.name


class Role(models.TextChoices):
    """From the least to the most that one may do."""

    MEMBER = "member"
    OWNER = "owner"
    PRIMARY_OWNER = "primary_owner"


class Member(models.Model):
    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="members")
    user = models.ForeignKey(User, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=20, choices=Role)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["workspace", "user"], name="one_role_each"),
            models.UniqueConstraint(fields=["workspace"], condition=Q(role="primary_owner"), name="one_primary_owner"),
        ]

    def require(self, role: Role, workspace_id: int) -> None:
        """Refuses unless this member holds at least that role in that workspace."""
        if workspace_id != self.workspace_id:
            raise Refusal("not_found", "Your workspace has no such thing.", "Check which workspace you are in.")
        if Role.values.index(self.role) < Role.values.index(role):
            raise Refusal(
                "role_required", f"That takes the role of {role.label.lower()}.", "Ask the workspace's primary owner."
            )
