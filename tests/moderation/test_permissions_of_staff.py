"""What moderators and superusers may do in the admin."""

import pytest
from django.contrib import admin
from django.test import RequestFactory

from fullbench.errors import Refusal
from fullbench.workspaces.models import User
from moderation import takedowns
from tests.moderation.helpers import REASONS

CASES = {"Report", "Takedown", "Appeal", "Decision", "Page", "Publication", "Contribution"}


def models_that_allow(user, permission):
    request = RequestFactory().get("/")
    request.user = user
    pages = admin.site._registry.items()
    return {model.__name__ for model, page in pages if getattr(page, f"has_{permission}_permission")(request)}


def test_a_moderator_can_read_cases_and_change_nothing(moderator):
    assert models_that_allow(moderator, "view") == CASES
    assert models_that_allow(moderator, "add") == set()
    assert models_that_allow(moderator, "change") == set()
    assert models_that_allow(moderator, "delete") == set()


@pytest.mark.parametrize("permission", ["change", "delete"])
def test_not_even_a_superuser_can_edit_the_record(admin_user, permission):
    record = {*CASES, "Entry", "LogEntry", "Attempt"}
    assert record & models_that_allow(admin_user, permission) == set()


def test_staff_without_the_permission_cannot_decide(publication):
    staff = User.objects.create_user("staff@example.org", is_staff=True)
    with pytest.raises(Refusal) as raised:
        takedowns.take_down_page(staff, publication.page, "spam", REASONS)
    assert raised.value.code == "role_required"
