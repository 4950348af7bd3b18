import pytest

from publishing.actions import publications
from tests.pages.conftest import browse, own_secrets, world
from tests.support import published
from tests.support.worlds import MARKUP

__all__ = ["browse", "own_secrets", "world"]

TITLE = f'{MARKUP} ]( "&amp; }} =1 \uffff é'


@pytest.fixture
def creator(people, settings):
    settings.MINIMUM_TASKS = 2
    published.profile(people.primary_owner, name=MARKUP, link='https://example.org/"><b>')
    return people.primary_owner


@pytest.fixture
def publication(world, creator):
    return publications.publish(creator, world.version, "calc", TITLE, MARKUP)
