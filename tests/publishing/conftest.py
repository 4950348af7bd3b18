"""Fixtures for the tests of publishing."""

import base64
import copy
import json
from pathlib import Path
from types import SimpleNamespace

import pytest
from nacl.signing import SigningKey

from benchmarks.runs.models import Entrant
from publishing.signing import signatures
from tests.support import published


@pytest.fixture
def contributor(people):
    """The outsider, with the creator profile @guest."""
    published.profile(people.outsider, "guest", "A guest")
    return people.outsider


@pytest.fixture
def fork(contributor, publication):
    """The version of the contributor's fork. It has been run, and its cutoff is just early enough to be ranked."""
    version = published.forked(contributor, publication)
    Entrant.objects.filter(run__version=version).update(cutoff="2026-01-30")
    return version


@pytest.fixture(scope="module")
def signed(stages):
    """A snapshot that the command line published, with its keys and a function that changes and re-signs it."""
    output = stages("published").said["publish"]
    content = Path(output["snapshot"]).read_bytes()
    site_key = SigningKey(base64.b64decode((stages("published").data / "secrets/signing.key").read_text()))

    def resign(change=lambda snapshot: None, key=site_key):
        snapshot = copy.deepcopy(json.loads(content)["snapshot"])
        change(snapshot)
        return json.dumps(signatures.sign(snapshot, key), indent=1).encode()

    return SimpleNamespace(
        content=content,
        keys=Path(output["keys"]).read_bytes(),
        digest=output["digest"],
        snapshot_path=output["snapshot"],
        keys_path=output["keys"],
        resign=resign,
    )
