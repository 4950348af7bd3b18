"""The URLs of the local sign-in link, a workspace's settings and a person's data. allauth has the rest of /accounts."""

from typing import Any

from allauth.account.decorators import reauthentication_required
from django.contrib.auth.decorators import login_required
from django.urls import path

from fullbench.accounts import views
from fullbench.accounts.pages import deletion, keys, members, tokens


def _require_password_again(view: Any) -> Any:
    return login_required(reauthentication_required(view, app="allauth.account"))


urlpatterns = [
    path("sign-in", views.sign_in, name="sign-in"),
    path("sign-in/<token>", views.sign_in_by_link, name="sign-in-link"),
    path("workspaces/new", members.NewTeam.as_view(), name="new-team"),
    path("workspaces/<int:workspace>/members", members.Members.as_view(), name="members"),
    path("workspaces/<int:workspace>/keys", keys.ProviderKeys.as_view(), name="provider-keys"),
    path("workspaces/<int:workspace>/tokens", tokens.ApiTokens.as_view(), name="api-tokens"),
    path("workspaces/<int:workspace>/delete", deletion.DeleteWorkspace.as_view(), name="delete-workspace"),
    path("accounts/data", _require_password_again(deletion.AccountData.as_view()), name="account-data"),
]
