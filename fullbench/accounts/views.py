"""The views behind /sign-in, and behind the one-time link that `fullbench serve` prints."""

from django.contrib.auth import login
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from fullbench.workspaces.local import SignInTokens, find_local_member


@require_GET
def sign_in(request: HttpRequest) -> HttpResponse:
    """Redirects to allauth's sign-in page."""
    return redirect("account_login")


@require_GET
@never_cache
def sign_in_by_link(request: HttpRequest, token: str) -> HttpResponse:
    """Handles the one-time link that `fullbench serve` prints: signs in as the local workspace's primary owner.

    Redirects to /benchmarks. If the token is not valid and the browser is not already signed in, shows a 403 page
    instead.
    """
    member = find_local_member()
    if member and member.user.is_active and SignInTokens().check_token(member.user, token):
        login(request, member.user, "django.contrib.auth.backends.ModelBackend")
    elif not request.user.is_authenticated:
        return render(request, "workspaces/sign_in.html", status=403)
    return redirect("/benchmarks")
