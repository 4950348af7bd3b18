import re
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.ratelimits.allowances import RateLimited
from fullbench.util.text import parse_dollars


class Form(forms.Form):
    # The field beside which a refusal is shown, by its code. Any other goes above the form.
    fields_by_code: ClassVar[Mapping[Code, str]] = {}
    # The page on which the cause of a refusal can be mended. It is shown as a link after the message.
    cure_url = ""

    def add_refusal(self, refusal: Refusal) -> None:
        field, words = self.fields_by_code.get(refusal.code), format_refusal(refusal)
        if field not in self.fields and refusal.url and words.endswith(refusal.url):
            words, self.cure_url = words.removesuffix(refusal.url), refusal.url
        self.add_error(field if field in self.fields else None, words)

    def focus_on_error(self) -> None:
        """So that the browser scrolls to it."""
        for name, field in self.fields.items():
            field.widget.attrs["autofocus"] = name in self.errors


class ParsedField(forms.CharField):
    """Text that is read as the command line reads it. Left empty, it is None."""

    def __init__(self, parse: Callable[[str], object], **options: Any) -> None:
        super().__init__(**options)
        self._parse = parse

    def clean(self, value: Any) -> Any:
        try:
            return self._parse(text) if (text := super().clean(value)) else None
        except Refusal as refusal:
            raise forms.ValidationError(format_refusal(refusal)) from refusal


def dollars_field(label: str, help_text: str) -> ParsedField:
    widget = forms.TextInput({"inputmode": "decimal", "size": 10})
    return ParsedField(parse_dollars, label=label, help_text=help_text, required=False, widget=widget)


class EmailAddressField(forms.EmailField):
    """In lower case, and without what a mail program puts around one that is copied from it."""

    def __init__(self, **options: Any) -> None:
        super().__init__(max_length=254, widget=forms.EmailInput({"autocomplete": "email", "size": 32}), **options)

    def to_python(self, value: Any) -> str:
        return re.sub(r"^[^<>]*<([^<>]*)>$", r"\1", super().to_python(value) or "").lower().removeprefix("mailto:")


class CheckedRowsField(forms.MultipleChoiceField):
    """The values of a page's own checkboxes. What they name is looked up by the action."""

    def valid_value(self, value: str) -> bool:
        return value.isascii() and value.isalnum() and len(value) <= 64


class RowForm(Form):
    """For a button that acts on one row."""

    row = forms.IntegerField(min_value=1, max_value=2**63 - 1, widget=forms.HiddenInput)


def format_refusal(refusal: Refusal) -> str:
    return str(refusal)


def render_rate_limited(
    request: HttpRequest, template: str, context: dict[str, Any], form: Form, why: RateLimited
) -> HttpResponse:
    """The form again, with what was typed into it."""
    form.add_refusal(why)
    response = render(request, template, context, status=429)
    response["Retry-After"] = why.seconds
    return response
