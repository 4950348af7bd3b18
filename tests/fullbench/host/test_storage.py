"""A stored file that is damaged is noticed, and storing it again replaces it."""

import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from fullbench.host import storage
from tests.support import servers


def check_that_good_bytes_replace_bad():
    digest = storage.put(b"A whole patch")
    for damaged in (b"A whole", b"", b"A wrong patch"):
        default_storage.save(f"blobs/{digest[:2]}/{digest}", ContentFile(damaged))
        assert "is damaged" in storage.find_damage([digest])[digest]
        storage.put(b"A whole patch")
        assert storage.get(digest) == b"A whole patch"
    assert "is missing" in storage.find_damage(["0" * 64])["0" * 64]


def test_good_bytes_replace_bad_in_the_data_folder():
    check_that_good_bytes_replace_bad()


@pytest.mark.slow
@pytest.mark.integration
def test_good_bytes_replace_bad_in_a_bucket(settings, tmp_path, monkeypatch):
    with servers.site(tmp_path) as network:
        monkeypatch.setenv("no_proxy", network.env["no_proxy"])
        options = {
            "endpoint_url": network.store.origin,
            "bucket_name": "bench",
            "access_key": servers.KEY_ID,
            "secret_key": servers.SECRET,
            "addressing_style": "path",
        }
        bucket = {"BACKEND": "fullbench.host.s3_storage.Bucket", "OPTIONS": options}
        settings.STORAGES = settings.STORAGES | {"default": bucket}
        check_that_good_bytes_replace_bad()
