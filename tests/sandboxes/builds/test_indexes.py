"""The login in the URL of an operator's package index opens the index, and is never shown to a build or a person."""

from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fullbench.errors import Fault
from fullbench.host import http
from fullbench.util.url_credentials import strip_credentials
from sandboxes.network import proxy
from tests.sandboxes.builds.helpers import NPM_INSTALL, UV_INSTALL, run_build
from tests.sandboxes.network.helpers import status_through
from tests.support.registries import serving_index

PASSWORD = "made-up/pass@word"


@pytest.mark.integration
def test_the_password_in_an_index_s_url_opens_it_and_never_enters_the_sandbox(settings):
    with serving_index("https", f"me:{PASSWORD}") as index:
        url = index.url.replace("//", f"//me:{quote(PASSWORD, safe='')}@")
        settings.PYPI_URL = f"{url}/simple"
        settings.NPM_URL = url
        list_everything = "(env; cat /fullbench/* *.json; ls /tmp/got) >/out/result"
        visible = run_build(f"{UV_INSTALL} one; {NPM_INSTALL} two; {list_everything}")
    assert "one.py" in visible
    assert "node_modules/two" in visible
    assert "made-up" not in visible


@pytest.mark.integration
def test_a_build_cannot_publish_with_the_operator_s_login():
    with (
        serving_index(login="me:secret") as index,
        proxy.serve_build_proxy([index.url.replace("//", "//me:secret@")]) as build_proxy,
    ):
        assert status_through(build_proxy.socket, f"{index.url}/one") == 200
        assert status_through(build_proxy.socket, f"{index.url}/one", "PUT") == 401


@pytest.mark.integration
def test_a_download_sends_the_login_and_its_error_does_not_show_it():
    with serving_index(login="me:secret") as index:
        index.failing = {"gone": 404}
        url = index.url.replace("//", "//me:secret@")
        assert b"9.0.0" in b"".join(http.download(f"{url}/one"))
        with pytest.raises(Fault, match="404") as raised:
            list(http.download(f"{url}/gone"))
    assert "secret" not in str(raised.value)


@given(st.text("abc", min_size=1), st.text("xyz/@#?:%", min_size=1), st.sampled_from(["", "/simple", "/feed@view/npm"]))
def test_a_login_is_taken_out_of_a_url_whatever_its_password(user, password, path):
    stripped = strip_credentials(f"https://{user}:{quote(password, safe='')}@host.example:8080{path}")
    assert stripped == f"https://host.example:8080{path}"
    assert strip_credentials(stripped) == stripped
