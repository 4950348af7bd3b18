"""The hosts that an evaluation may let its agents reach."""

import pytest

from tests.benchmarks.evaluations.helpers import ONE, refusal_of


@pytest.mark.parametrize(
    "host",
    [
        "github.com",
        "https://GitHub.com./acme",
        "raw.githubusercontent.com",
        "codeload.github.com:443",
        "gitlab.com",
        "bitbucket.org",
        "git.example.invalid",
        "gitlab-01.example.invalid",
        "cdn.jsdelivr.net",
        "code.example.invalid",
        "goproxy.cn",
        "hg.example.invalid",
    ],
)
def test_a_forge_cannot_be_approved(expand, settings, host):
    settings.GIT_HOSTS = ["code.example.invalid:8443"]
    for text, line in ((f"hosts: {host}\n{ONE}", 1), (f"{ONE}    hosts:\n      - docs.invalid\n      - {host}", 6)):
        refusal = refusal_of(expand, text)
        assert refusal.code == "forge_host"
        assert f"line {line}:" in refusal.message


@pytest.mark.parametrize("host", ["'*.com'", "192.0.2.1", "0x7f.0x1", "me@example.invalid", "com"])
def test_a_wildcard_or_an_address_that_could_stand_for_a_forge_cannot_be_approved(expand, host):
    assert refusal_of(expand, f"hosts: {host}\n{ONE}").code == "bad_host"


@pytest.mark.parametrize("line", ["hosts: localhost:9", "endpoint: http://localhost:9/v1"])
def test_on_a_shared_server_the_operator_must_allow_a_private_address(expand, settings, line):
    assert refusal_of(expand, f"{ONE}    {line}").code == "private_address"
    settings.PRIVATE_HOSTS = ["localhost"]
    assert len(expand(f"{ONE}    {line}")) == 1
