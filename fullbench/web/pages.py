"""A signed-in page. It finds what its address names, and each of its forms calls one action."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import BadRequest
from django.core.paginator import Page as Sheet
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404, render
from django.utils.cache import add_never_cache_headers
from django.utils.http import url_has_allowed_host_and_scheme
from django.views import View

from fullbench import hooks
from fullbench.error_codes import Code
from fullbench.errors import Fault, Refusal
from fullbench.web.forms import Form, format_refusal
from fullbench.workspaces.models import Member, Role, User

Context = dict[str, Any]
Method = TypeVar("Method", bound=Callable[..., HttpResponse])

_STATUSES = {
    Code.NOT_FOUND: 404,
    Code.NO_VERSION: 404,
    Code.BAD_COMMIT: 404,
    Code.AMBIGUOUS_COMMIT: 404,
    Code.ROLE_REQUIRED: 403,
}
_WHO = {Role.OWNER: "Only an owner can do this.", Role.PRIMARY_OWNER: "Only the primary owner can do this."}


@dataclass(frozen=True)
class Action:
    # The page checks it first, and says so beside the button. The function that it calls checks it again.
    role: Role | None
    form: type[Form]


def action(role: Role | None, form: type[Form] = Form) -> Callable[[Method], Method]:
    """Marks a method as what a button of that name does. It is given the valid form's data."""

    def mark(method: Method) -> Method:
        method.__dict__["action"] = Action(role, form)
        return method

    return mark


class SignedInPage(View):
    template: ClassVar[str]
    user: User
    # The person in the workspace that the address names. A page that is of no one workspace has none.
    member: Member

    def find(self, **address: Any) -> None:
        """Fetches what the address names. What is in another workspace is not found."""

    def context(self) -> Context:
        return {}

    def form_options(self, name: str) -> Context:
        """For an action's form, such as its `initial` values."""
        return {}

    def obstacle(self, name: str) -> str:
        """Why an action cannot be used as things stand, whoever asks."""
        return ""

    @classmethod
    def actions(cls) -> dict[str, Action]:
        return {name: found for name in dir(cls) if (found := getattr(getattr(cls, name), "action", None))}

    def dispatch(self, request: HttpRequest, *args: Any, **address: Any) -> HttpResponseBase:
        response: HttpResponseBase
        if not isinstance(request.user, User):
            # A page that is open stays so, with whatever was typed into it.
            is_htmx = "HX-Request" in request.headers
            response = HttpResponse(status=401) if is_htmx else redirect_to_login(request.get_full_path())
        else:
            self.user = request.user
            try:
                self.find(**address)
                response = super().dispatch(request)
            except Refusal as refusal:
                status = _STATUSES.get(refusal.code, 409)
                response = render(request, f"{status}.html", {"why": format_refusal(refusal)}, status=status)
        add_never_cache_headers(response)
        return response

    def get(self, request: HttpRequest) -> HttpResponse:
        return self.show()

    def post(self, request: HttpRequest) -> HttpResponse:
        if not (wanted := self.actions().get(name := request.POST.get("do", ""))):
            raise BadRequest
        if wanted.role:
            self.member.require(wanted.role, self.member.workspace_id)
        form = self._form(name, wanted, request.POST)
        try:
            if form.is_valid():
                done: HttpResponse = getattr(self, name)(form.cleaned_data)
                return done
        except Refusal as refusal:
            form.add_refusal(refusal)
        except Fault as fault:
            form.add_error(None, f"{fault} Try again in a moment.")
        form.focus_on_error()
        return self.show(refused=(name, form))

    def show(self, refused: tuple[str, Form] | None = None, **more: Any) -> HttpResponse:
        forms = {name: self._form(name, each) for name, each in self.actions().items()} | dict(filter(None, [refused]))
        context = {"page": self, "forms": forms, "refused": refused and refused[1], **self.context(), **more}
        return render(self.request, self.template, context)

    def done(self, said: str = "", url: str = "", level: int = messages.SUCCESS) -> HttpResponse:
        """By default it goes back to this page."""
        if said:
            messages.add_message(self.request, level, said)
        return HttpResponseRedirect(url or self.request.get_full_path())

    def return_url(self) -> str:
        """Where the person was sent here from, if that is a page of ours."""
        asked = self.request.GET.get("next", "")
        return asked if url_has_allowed_host_and_scheme(asked, None) else ""

    def disabled_reason(self, name: str) -> str:
        role = self.actions()[name].role
        return _WHO[role] if role and not self.member.has_role(role) else self.obstacle(name)

    def load_member(self, workspace: int) -> None:
        self.member = get_object_or_404(
            Member.objects.select_related("workspace", "user"), workspace=workspace, user=self.user
        )

    def paginate(self, rows: QuerySet[Any] | Sequence[Any], size: int = 50) -> Sheet[Any]:
        return Paginator(rows, size).get_page(self.request.GET.get("page"))

    def panels(self, place: str) -> list[str]:
        return [panel(self) for panel in hooks.panels[place]]

    def _form(self, name: str, wanted: Action, data: Any = None) -> Form:
        return wanted.form(data, auto_id=f"{name}-%s", **self.form_options(name))


class SettingsPage(SignedInPage):
    def find(self, **address: Any) -> None:
        self.load_member(address["workspace"])

    @property
    def tabs(self) -> list[tuple[str, str]]:
        ours = [("Members", "members"), ("Provider keys", "provider-keys"), ("API tokens", "api-tokens")]
        return [*ours, ("Billing", "billing"), *hooks.settings_pages, ("Delete", "delete-workspace")]
