"""A reverse proxy that the operator has not named is noticed."""

import pytest

from fullbench.web import proxies


def forward_twice(client, peer):
    proxies._report.cache_clear()
    for _ in range(2):
        client.get("/healthz", REMOTE_ADDR=peer, headers={"X-Forwarded-For": "203.0.113.9"})


def findings():
    return list(proxies.check_for_untrusted_proxy())


@pytest.mark.parametrize(("trusted", "peer"), [([], "127.0.0.1"), (["10.0.0.0/8"], "172.30.77.1")])
def test_an_untrusted_proxy_is_logged_once_and_named_by_doctor(db, client, settings, caplog, trusted, peer):
    settings.TRUSTED_PROXIES = trusted
    proxies._report.cache_clear()
    client.get("/healthz", REMOTE_ADDR=peer)
    assert findings() == []

    forward_twice(client, peer)
    assert caplog.text.count(f"add {peer} to FULLBENCH_TRUSTED_PROXIES") == 1
    [finding] = findings()
    assert peer in finding.fix

    settings.TRUSTED_PROXIES = [peer]
    assert findings() == []


# With the second peer, the server has believed the proxy, and has given Django the visitor's address.
@pytest.mark.parametrize("peer", ["10.1.2.3", "203.0.113.9"])
def test_a_trusted_proxy_is_not_reported(db, client, settings, caplog, peer):
    settings.TRUSTED_PROXIES = ["10.0.0.0/8"]
    forward_twice(client, peer)
    assert "FULLBENCH_TRUSTED_PROXIES" not in caplog.text
    assert findings() == []
