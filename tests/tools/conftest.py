import pytest

from fullbench.agent_api import dispatch
from fullbench.workspaces import api_tokens
from tests.publishing.conftest import creator, own_secrets, publication, world

__all__ = ["creator", "own_secrets", "publication", "world"]


@pytest.fixture
def call(people):
    """Calls a tool in this process, as the primary owner with every scope unless told otherwise."""

    def call_tool(tool, /, who="primary_owner", with_scopes=tuple(api_tokens.SCOPES), **arguments):
        return dispatch.call_tool(lambda: api_tokens.Caller(getattr(people, who), tuple(with_scopes)), tool, arguments)

    return call_tool
