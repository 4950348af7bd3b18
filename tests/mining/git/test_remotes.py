"""Translating git's errors into refusals."""

import pytest

from fullbench.host.processes import ProcessFailed
from mining.access import Access
from mining.git import remotes

URL = "https://git.example.org/acme/certificates"


@pytest.mark.parametrize(
    ("stderr", "code"),
    [
        (f"fatal: repository '{URL}.git/' not found", "no_access"),
        (f"fatal: Authentication failed for '{URL}.git/'", "no_access"),
        (f"fatal: unable to access '{URL}.git/': The requested URL returned error: 301", "repository_moved"),
        (f"fatal: unable to access '{URL}.git/': server certificate verification failed.", "untrusted_certificate"),
    ],
)
def test_a_repositorys_name_is_not_taken_for_the_reason_that_it_cannot_be_read(stderr, code):
    env = remotes.auth_environment(URL, Access(workspace=1, token="token"))
    assert remotes.translate_error(URL, ProcessFailed("git", stderr.encode()), env).code == code
