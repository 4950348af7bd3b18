"""The settings tab for a workspace's provider keys."""

from typing import Any

from django import forms
from django.db.models import QuerySet
from django.http import HttpResponse

from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.provider_rows import PROVIDER_ROWS
from fullbench.util.text import format_exact_dollars
from fullbench.web.forms import Form, dollars_field
from fullbench.web.pages import Context, SettingsPage, action
from fullbench.workspaces import provider_keys
from fullbench.workspaces.models import ProviderKey, Role

# The choice in the list of providers that stands for any host.
_HOST = "host"
_LABELS = {
    name: row.title if row.is_public else f"{row.title}, for private benchmarks" for name, row in PROVIDER_ROWS.items()
}


class _UnrepeatedTextInput(forms.PasswordInput):
    """A text input that shows what is being typed, but is left empty when its form is shown again with errors."""

    input_type = "text"


class ProviderForm(Form):
    """A form for choosing one provider, whose key is to be added, limited or revoked. `choices` lists the providers."""

    provider = forms.ChoiceField()

    def __init__(self, *args: Any, choices: dict[str, str], **options: Any) -> None:
        super().__init__(*args, **options)
        self.fields["provider"].choices = choices  # type: ignore[attr-defined]


class KeyForm(ProviderForm):
    host = forms.CharField(
        required=False,
        max_length=300,
        help_text="Only for a host: that of a forge, a package index or an endpoint, such as github.com.",
    )
    # A password input comes back empty when the form is refused, so that no key is ever in a page.
    key = forms.CharField(max_length=10_000, widget=forms.PasswordInput({"autocomplete": "off", "size": 50}))
    anthropic_workspace = forms.CharField(
        label="Anthropic workspace",
        required=False,
        max_length=300,
        # A refused value may be the key, pasted in the wrong field, so it is not shown again.
        widget=_UnrepeatedTextInput({"autocomplete": "off"}),
        help_text="Only for an Anthropic key that belongs to no single workspace: the id, which starts with wrkspc_.",
    )
    limit = dollars_field("Limit an attempt, in US dollars", "Optional. An attempt is stopped and graded at this cost.")
    replace = forms.BooleanField(
        label="Erase the key that is stored for this provider, if there is one", required=False
    )
    fields_by_code = {
        Code.BAD_KEY: "key",
        Code.UNKNOWN_PROVIDER: "host",
        Code.BAD_ANTHROPIC_WORKSPACE: "anthropic_workspace",
        Code.KEY_EXISTS: "replace",
    }


class LimitForm(ProviderForm):
    limit = dollars_field("Limit an attempt, in US dollars", "")


class ProviderKeys(SettingsPage):
    """The settings tab that lists, adds, limits and revokes provider keys."""

    template = "workspaces/keys.html"

    def context(self) -> Context:
        rows = [(_LABELS.get(key.provider, key.provider), key, self._limit_form(key)) for key in self._stored_keys()]
        return {"keys": rows}

    def _stored_keys(self) -> QuerySet[ProviderKey]:
        return self.member.workspace.keys.filter(revoked_at=None)

    def _limit_form(self, key: ProviderKey) -> LimitForm:
        """Returns the form that sets a provider key's cost limit per attempt.

        If this request submitted that form, the form keeps the typed amount, so that it can be shown with its errors.
        """
        posted = self.request.POST
        was_sent = posted.get("do") == "limit" and posted.get("provider") == key.provider
        return LimitForm(
            posted if was_sent else None,
            auto_id=f"limit-{key.pk}-%s",
            choices={key.provider: key.provider},
            initial={"limit": format_exact_dollars(key.limit_microdollars)},
        )

    def form_options(self, name: str) -> Context:
        if name == "add":
            return {
                "choices": {"": "Choose one", **_LABELS, _HOST: "A host, such as github.com"},
                "initial": {"provider": self.request.GET.get("provider")},
            }
        return {"choices": {key.provider: key.provider for key in self._stored_keys()} | _LABELS}

    @action(Role.OWNER, KeyForm)
    def add(self, data: Context) -> HttpResponse:
        if data["host"] and data["provider"] != _HOST:
            raise Refusal(Code.UNKNOWN_PROVIDER, "Choose “A host” above, or leave this empty.")
        provider = provider_keys.parse_provider(data["host"] or data["provider"])
        stored = provider_keys.find_key(self.member.workspace, provider)
        if stored and not data["replace"]:
            step = "To replace it, tick this box and paste the new key again."
            raise Refusal(Code.KEY_EXISTS, f"The {stored} is stored already.", step)
        key = provider_keys.add_key(self.member, provider, data["key"], data["limit"], data["anthropic_workspace"])
        return self.done(f"Stored the {key}.", self.return_url())

    @action(Role.OWNER, LimitForm)
    def limit(self, data: Context) -> HttpResponse:
        provider_keys.set_key_limit(self.member, data["provider"], data["limit"])
        return self.done(f"The limit of the {data['provider']} key is changed, for runs that start from now on.")

    @action(Role.OWNER, ProviderForm)
    def revoke(self, data: Context) -> HttpResponse:
        provider_keys.revoke_key(self.member, data["provider"])
        return self.done("The key is erased. Attempts under way finish, and the rest wait for a new one.")
