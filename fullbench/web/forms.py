"""The base form, which shows a refusal beside the field that caused it, and the fields that several apps use."""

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
    """The base class of the site's forms, which can show a `Refusal` as a form error."""

    # The field beside which a refusal is shown, by its code. Any other refusal goes above the form.
    fields_by_code: ClassVar[Mapping[Code, str]] = {}
    # The page on which the cause of a refusal can be fixed. It is shown as a link after the message.
    fix_url = ""

    def add_refusal(self, refusal: Refusal) -> None:
        """Adds a refusal as an error of the field that `fields_by_code` names, or else of the whole form."""
        field = self.fields_by_code.get(refusal.code)
        message = format_refusal(refusal)
        if field in self.fields:
            self.add_error(field, message)
            return
        if refusal.url and message.endswith(refusal.url):
            message = message.removesuffix(refusal.url)
            self.fix_url = refusal.url
        self.add_error(None, message)

    def focus_on_error(self) -> None:
        """Gives the focus to the first field that has an error, so that the browser scrolls to it."""
        for name, field in self.fields.items():
            field.widget.attrs["autofocus"] = name in self.errors


class RowForm(Form):
    """The form behind a button in a table's row. Its one hidden field holds the id of the database row to act on."""

    row = forms.IntegerField(min_value=1, max_value=2**63 - 1, widget=forms.HiddenInput)


class ParsedField(forms.CharField):
    """A text field whose value is the result of a `parse` function, or None if the field is left empty.

    A refusal from `parse` becomes the field's error, so forms can share their parsers with the command line.
    """

    def __init__(self, parse: Callable[[str], object], **options: Any) -> None:
        super().__init__(**options)
        self._parse = parse

    def clean(self, value: Any) -> Any:
        text = super().clean(value)
        try:
            return self._parse(text) if text else None
        except Refusal as refusal:
            raise forms.ValidationError(format_refusal(refusal)) from refusal


class EmailAddressField(forms.EmailField):
    """An email field that converts to lower case, and strips a display name or `mailto:` from what was pasted."""

    def __init__(self, **options: Any) -> None:
        super().__init__(max_length=254, widget=forms.EmailInput({"autocomplete": "email", "size": 32}), **options)

    def to_python(self, value: Any) -> str:
        address = re.sub(r"^[^<>]*<([^<>]*)>$", r"\1", super().to_python(value) or "")
        return address.lower().removeprefix("mailto:")


class CheckedRowsField(forms.MultipleChoiceField):
    """A form field for the values of checkboxes that a template renders itself, one for each row of a table.

    The code that handles the form must look up the rows that the values name.
    """

    def valid_value(self, value: str) -> bool:
        return value.isascii() and value.isalnum() and len(value) <= 64


def dollars_field(label: str, help_text: str) -> ParsedField:
    """Returns an optional field for an amount of US dollars, whose value is in microdollars."""
    widget = forms.TextInput({"inputmode": "decimal", "size": 10})
    return ParsedField(parse_dollars, label=label, help_text=help_text, required=False, widget=widget)


def format_refusal(refusal: Refusal) -> str:
    """Words a refusal for a page: its message and its advice, with no command."""
    return str(refusal)


def render_rate_limited(
    request: HttpRequest, template: str, context: dict[str, Any], form: Form, refusal: RateLimited
) -> HttpResponse:
    """Returns a 429 response that shows a submitted form again, with a rate limit's refusal as its error."""
    form.add_refusal(refusal)
    response = render(request, template, context, status=429)
    response["Retry-After"] = refusal.seconds
    return response
