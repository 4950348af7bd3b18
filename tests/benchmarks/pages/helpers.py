"""Helpers for the tests of a creator's pages."""

import re


def hidden_fields(response):
    """Returns the names and values of a page's hidden inputs, which a browser would send back."""
    return dict(re.findall(r'<input type="hidden" name="(\w+)" value="([^"]*)"', response.text))


def single_spaced(response):
    """Returns a page's HTML with each run of white space as one space, as a browser shows it."""
    return " ".join(response.text.split())
