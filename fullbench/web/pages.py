"""The base classes of the pages that need a signed-in user.

A subclass names a template, fetches what its URL names in `find`, and has one `@action` method for each button:

    class Members(SettingsPage):
        template = "workspaces/members.html"

        @action(Role.OWNER, NameForm)
        def rename(self, data: Context) -> HttpResponse:
            teams.rename(self.member, data["name"])
            return self.done("Renamed.")

If an action raises a `Refusal`, the page is rendered again with the refusal and with what was typed.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import BadRequest
from django.core.paginator import Page, Paginator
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

# The status of a refusal that keeps a whole page from being shown. Any other code gives 409.
_STATUS_BY_CODE = {
    Code.NOT_FOUND: 404,
    Code.NO_VERSION: 404,
    Code.BAD_COMMIT: 404,
    Code.AMBIGUOUS_COMMIT: 404,
    Code.ROLE_REQUIRED: 403,
}
_ROLE_REQUIRED_MESSAGES = {
    Role.OWNER: "Only an owner can do this.",
    Role.PRIMARY_OWNER: "Only the primary owner can do this.",
}


@dataclass(frozen=True)
class Action:
    """The role and the form that one of a page's buttons needs."""

    # The page checks the role first, and disables the button. The function that it calls checks the role again.
    role: Role | None
    form: type[Form]


def action(role: Role | None, form: type[Form] = Form) -> Callable[[Method], Method]:
    """Returns a decorator that makes a web page's method handle the button that has the method's name.

    The user needs `role`, and `form` must be valid. The method is called with the form's cleaned data.
    """

    def mark(method: Method) -> Method:
        method.__dict__["action"] = Action(role, form)
        return method

    return mark


class SignedInPage(View):
    """The base class of the web pages that need a signed-in user. Anyone else is sent to sign in.

    A GET renders `template`. A POST calls the `@action` method of the button that was pressed, and shows any refusal on
    the page.
    """

    template: ClassVar[str]
    user: User
    # The user's membership of the workspace that the URL names. It is set by `load_member`.
    member: Member

    # Methods for a subclass to override

    def find(self, **address: Any) -> None:
        """Loads the objects that the URL's parameters name, and checks that the user may see them.

        Subclasses override this method, which by default does nothing. An object in a workspace to which the user does
        not belong must be treated as not found.
        """

    def context(self) -> Context:
        """Returns extra variables for this web page's template. Subclasses override this method."""
        return {}

    def form_options(self, name: str) -> Context:
        """Returns extra arguments for the form of the named action, such as its `initial` values."""
        return {}

    def obstacle(self, name: str) -> str:
        """Returns why nobody can use this web page's button `name` at present, or "" if it can be
        used.

        Subclasses override it. The reason only disables the button, and is not checked when the form is submitted.
        """
        return ""

    # Handling a request

    def dispatch(self, request: HttpRequest, *args: Any, **address: Any) -> HttpResponseBase:
        response: HttpResponseBase
        if isinstance(request.user, User):
            self.user = request.user
            try:
                self.find(**address)
                response = super().dispatch(request)
            except Refusal as refusal:
                status = _STATUS_BY_CODE.get(refusal.code, 409)
                response = render(request, f"{status}.html", {"reason": format_refusal(refusal)}, status=status)
        elif "HX-Request" in request.headers:
            # A redirect would replace the open page, and lose whatever was typed into it.
            response = HttpResponse(status=401)
        else:
            response = redirect_to_login(request.get_full_path())
        add_never_cache_headers(response)
        return response

    def get(self, request: HttpRequest) -> HttpResponse:
        return self.show()

    def post(self, request: HttpRequest) -> HttpResponse:
        """Calls the `@action` method that the submitted `do` field names.

        If the form is invalid or the method refuses, renders the web page again with the errors.
        """
        name = request.POST.get("do", "")
        requested = self.actions().get(name)
        if not requested:
            raise BadRequest
        if requested.role:
            self.member.require(requested.role, self.member.workspace_id)
        form = self._build_form(name, requested, request.POST)
        try:
            if form.is_valid():
                response: HttpResponse = getattr(self, name)(form.cleaned_data)
                return response
        except Refusal as refusal:
            form.add_refusal(refusal)
        except Fault as fault:
            form.add_error(None, f"{fault} Try again in a moment.")
        form.focus_on_error()
        return self.show(refused=(name, form))

    def show(self, refused: tuple[str, Form] | None = None, **more: Any) -> HttpResponse:
        """Renders the web page, with a form for each of its `@action` methods.

        After a failed submission, `refused` holds the action's name and the submitted form, which is shown with its
        errors.
        """
        forms = {name: self._build_form(name, each_action) for name, each_action in self.actions().items()}
        refused_form = None
        if refused:
            refused_name, refused_form = refused
            forms[refused_name] = refused_form
        context = {"page": self, "forms": forms, "refused": refused_form, **self.context(), **more}
        return render(self.request, self.template, context)

    @classmethod
    def actions(cls) -> dict[str, Action]:
        """Returns the page's actions by name."""
        return {name: marked for name in dir(cls) if (marked := getattr(getattr(cls, name), "action", None))}

    # Helpers for subclasses and templates

    def load_member(self, workspace: int) -> None:
        """Sets `member` to the user's membership of a workspace. Raises 404 if the user has none."""
        members = Member.objects.select_related("workspace", "user")
        self.member = get_object_or_404(members, workspace=workspace, user=self.user)

    def done(self, message: str = "", url: str = "", level: int = messages.SUCCESS) -> HttpResponse:
        """Returns the redirect that ends a successful `@action` method: to `url`, or else to the current web page.

        `message`, if given, is shown on the page that the redirect leads to.
        """
        if message:
            messages.add_message(self.request, level, message)
        return HttpResponseRedirect(url or self.request.get_full_path())

    def return_url(self) -> str:
        """Returns the URL in the query's `next` if it is on this site, or else ""."""
        url = self.request.GET.get("next", "")
        return url if url_has_allowed_host_and_scheme(url, None) else ""

    def disabled_reason(self, name: str) -> str:
        """Returns why this user cannot use the named action, or "" if they can."""
        role = self.actions()[name].role
        if role and not self.member.has_role(role):
            return _ROLE_REQUIRED_MESSAGES[role]
        return self.obstacle(name)

    def paginate(self, rows: QuerySet[Any] | Sequence[Any], size: int = 50) -> Page[Any]:
        """Returns the batch of rows that the `page` parameter in the request's query string asks for."""
        return Paginator(rows, size).get_page(self.request.GET.get("page"))

    def panels(self, place: str) -> list[str]:
        """Returns the HTML sections that other apps registered in `hooks.panels` for `place` on this web page."""
        return [render_panel(self) for render_panel in hooks.panels[place]]

    def _build_form(self, name: str, page_action: Action, data: Any = None) -> Form:
        return page_action.form(data, auto_id=f"{name}-%s", **self.form_options(name))


class SettingsPage(SignedInPage):
    """The base class of a tab in a workspace's settings."""

    def find(self, **address: Any) -> None:
        self.load_member(address["workspace"])

    @property
    def tabs(self) -> list[tuple[str, str]]:
        """The title and the URL's name of every settings tab."""
        return [
            ("Members", "members"),
            ("Provider keys", "provider-keys"),
            ("API tokens", "api-tokens"),
            ("Billing", "billing"),
            *hooks.settings_pages,
            ("Delete", "delete-workspace"),
        ]
