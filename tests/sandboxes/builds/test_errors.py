"""A build that fails through a transient outage is our fault, and any other failure is the repository's."""

import json

import pytest

from fullbench.errors import Fault
from sandboxes.builds import errors
from sandboxes.network import proxy
from sandboxes.protocol import CommandResult
from tests.sandboxes.builds.helpers import NPM_INSTALL, UV_INSTALL, run_build
from tests.sandboxes.network.helpers import status_through
from tests.support.registries import serving_index

SUCCESS = CommandResult(0, b"", b"", 1)


@pytest.mark.integration
@pytest.mark.parametrize(
    ("scheme", "command", "status"),
    [
        ("https", UV_INSTALL, 502),
        pytest.param("http", UV_INSTALL, 503, marks=pytest.mark.slow),
        pytest.param("https", NPM_INSTALL, 429, marks=pytest.mark.slow),
        pytest.param("http", NPM_INSTALL, 502, marks=pytest.mark.slow),
    ],
)
def test_an_index_s_transient_failure_is_our_fault_though_the_build_says_nothing(settings, scheme, command, status):
    with serving_index(scheme) as index:
        settings.PYPI_URL = f"{index.url}/simple"
        settings.NPM_URL = index.url
        index.failing = {"flaky": status, "missing": 404}
        with pytest.raises(Fault, match=f"answered {status}"):
            run_build(f"{command} flaky >/dev/null 2>&1")
        with pytest.raises(errors.BuildFailed):
            run_build(f"{command} missing")


@pytest.mark.integration
def test_a_successful_build_counts_only_once_every_failed_download_has_been_made_good():
    with serving_index() as index, proxy.serve_build_proxy([index.url]) as build_proxy:
        index.failing = {"flaky": 502}
        assert status_through(build_proxy.socket, f"{index.url}/flaky") == 502
        with pytest.raises(Fault, match="went on without"):
            errors.require_success(SUCCESS, build_proxy)

        index.failing = {}
        assert status_through(build_proxy.socket, f"{index.url}/flaky") == 200
        errors.require_success(SUCCESS, build_proxy)


@pytest.mark.slow
@pytest.mark.integration
def test_a_build_in_which_npm_skips_what_the_index_failed_to_give_is_not_kept(settings):
    with serving_index() as index:
        settings.NPM_URL = index.url
        index.failing = {"flaky": 502}
        manifest = json.dumps({"optionalDependencies": {"flaky": "*"}})
        with pytest.raises(Fault, match="went on without"):
            run_build(f"echo '{manifest}' >package.json; {NPM_INSTALL}")


@pytest.mark.parametrize(
    "log",
    [
        "curl: (22) The requested URL returned error: 502",
        "ERROR 503: Service Unavailable.",
        "go: example.org/a@v1: reading https://proxy.example.org/a.zip: 502 Bad Gateway",
        "failed to get successful HTTP response from `https://index.example.org/a`, got 504",
        "Could not transfer artifact a:b:pom:1: status code: 429, reason phrase",
        "npm error code E502",
        "ERR_PNPM_FETCH_503 GET https://example.org/a",
        "npm error code ECONNRESET",
        "Max retries exceeded (Caused by ResponseError('too many 502 error responses'))",
    ],
)
def test_another_host_s_transient_failure_is_recognised_in_the_log(log):
    with pytest.raises(Fault):
        errors.raise_if_transient(log)


@pytest.mark.parametrize(
    "log", ["npm error code E404", "a.c:502:1: error: expected ';'", 'File "a.py", line 500', "error: 502.1 is too old"]
)
def test_a_failure_of_the_repository_is_not_taken_for_a_transient_one(log):
    assert errors.raise_if_transient(log) is None
