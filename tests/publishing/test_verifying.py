import base64
import copy
import hashlib
import json
from pathlib import Path

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nacl.signing import SigningKey, VerifyKey

from benchmarks.tasks import git_objects
from fullbench.host import cache_users
from fullbench.util.values import digest_of
from mining import models as mining_models
from publishing.signing import json_schema, signatures
from publishing.verify import audits, document_checks
from publishing.verify.targets import Target
from sandboxes.backends import open_sandbox
from sandboxes.builds import toolchains
from sandboxes.protocol import Command, SandboxPlan
from sandboxes.recipes import RECIPES
from tests.support.cli import Cli
from tests.support.users import ROOT

FIXTURES = Path(__file__).with_name("format-1")


@pytest.fixture(scope="module")
def site(stages):
    stage = stages("published")
    stage.content = Path(stage.said["publish"]["snapshot"]).read_bytes()
    stage.keys = Path(stage.said["publish"]["keys"]).read_bytes()
    stage.key = SigningKey(base64.b64decode((stage.data / "secrets/signing.key").read_text()))
    return stage


def failure(content, keys):
    found = document_checks.verify_document(content, lambda key_id, origin: (keys, "the keys"))
    return None if found.ok else found.checks[-1]


def resigned(site, change, key=None):
    snapshot = copy.deepcopy(json.loads(site.content)["snapshot"])
    change(snapshot)
    return json.dumps(signatures.sign(snapshot, key or site.key), indent=1).encode()


def test_a_snapshot_verifies_with_none_of_our_code(site):
    document, [key] = json.loads(site.content), json.loads(site.keys)["keys"]
    signed = json.dumps(document["snapshot"], sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode()
    assert hashlib.sha256(signed).hexdigest() == document["signature"]["digest"] == site.said["publish"]["digest"]
    assert VerifyKey(base64.b64decode(key["public_key"])).verify(
        signed, base64.b64decode(document["signature"]["value"])
    )


def test_a_snapshot_of_format_1_verifies_for_good():
    assert failure((FIXTURES / "snapshot.json").read_bytes(), (FIXTURES / "keys.json").read_bytes()) is None


def test_node_verifies_text_that_is_not_ascii_with_its_standard_library(site):
    def retitle(snapshot):
        snapshot["page"]["title"] = '× é 日本語 😀 \u2028 \x7f \x1f "\\ </script>'
        snapshot["source"]["ineligible"] = {"10": 1, "9": 2}

    whole = resigned(site, retitle).decode()
    forged = json.loads(whole) | {
        "signature": json.loads(whole)["signature"] | {"value": base64.b64encode(bytes(64)).decode()}
    }
    files = {"served": site.content.decode(), "escaped": whole, "changed": whole.replace("u00e9", "u00e8", 1)}
    files |= {
        "forged": json.dumps(forged),
        "cut": whole[:-9],
        "twice": whole.replace('"title":', '"title": "Forged", "title":'),
    }
    more = {"keys": site.keys.decode(), "verify.mjs": (ROOT / "docs/verify.mjs").read_text()}
    with open_sandbox(SandboxPlan(layers=toolchains.layers(RECIPES["node"].toolchains), files=files | more)) as box:
        node = ["/opt/nodejs/bin/node", "/fullbench/verify.mjs"]
        done = {name: box.run(Command([*node, f"/fullbench/{name}", "/fullbench/keys"])) for name in files}
    assert [name for name, result in done.items() if result.ok] == ["served", "escaped"]
    assert site.said["publish"]["digest"].encode() in done["served"].stdout
    assert done["forged"].stderr == b"Not verified. The signature is wrong.\n"


def test_the_schema_takes_old_and_new_snapshots_and_fields_to_come_but_no_wrong_one(site):
    jsonschema.Draft202012Validator.check_schema(json_schema.signed_document_schema())
    is_valid = jsonschema.Draft202012Validator(json_schema.signed_document_schema()).is_valid
    assert is_valid(json.loads((FIXTURES / "snapshot.json").read_bytes()))
    assert is_valid(json.loads(resigned(site, lambda snapshot: snapshot["page"].update(later=1))))
    assert not is_valid(json.loads(resigned(site, lambda s: s["entrants"][0]["attempts"][0].update(outcome="won"))))


def test_white_space_makes_no_difference(site):
    assert failure(resigned(site, lambda snapshot: None), site.keys) is None


@given(st.data())
def test_any_changed_byte_fails(site, data):
    at = data.draw(st.integers(0, len(site.content) - 1))
    byte = data.draw(st.integers(0, 255).filter(lambda byte: byte != site.content[at]))
    assert failure(site.content[:at] + bytes([byte]) + site.content[at + 1 :], site.keys)


def test_each_byte_of_the_signature_counts(site):
    for at in range(site.content.index(b',"snapshot":')):
        assert failure(site.content[:at] + bytes([site.content[at] + 1]) + site.content[at + 1 :], site.keys), at


@pytest.mark.parametrize(
    ("change", "check", "says"),
    [
        (lambda s: s["results"]["rows"][0]["headline"].update(score=123), "scores", "headline.score is 123 in the"),
        (lambda s: s["results"]["rows"][1].update(rank=2), "scores", "[codex:scripted-wren].rank is 2"),
        (lambda s: s["results"]["rows"].pop(), "scores", "results.rows"),
        (lambda s: s["entrants"][2]["attempts"][0].update(outcome="passed"), "scores", "[nothing]"),
        (lambda s: s["entrants"][0]["attempts"].pop(), "attempts", "should have 12 attempts"),
        (lambda s: s["entrants"][0].update(name="codex:gpt-5.5"), "attempts", "does not agree with its setup"),
        (lambda s: s.update(demo=False), "attempts", "demonstration"),
        (lambda s: s.update(small_sample=False), "scores", "small sample"),
        (lambda s: s.update(format=2), "format", "Upgrade"),
        (lambda s: s.update(scoring_rules=3), "format", "scoring_rules is 3"),
        (lambda s: s["entrants"][0].update(cutoff="2026-13"), "format", "cutoff"),
        (lambda s: s.pop("tasks"), "format", "tasks"),
    ],
)
def test_a_change_that_is_signed_with_the_real_key_is_named(site, change, check, says):
    found = failure(resigned(site, change), site.keys)
    assert found.name == check
    assert says in found.detail


def add_fields(snapshot):
    entrant = snapshot["entrants"][0]
    places = [snapshot, snapshot["page"], snapshot["tasks"][0], entrant, entrant["attempts"][0], entrant["facts"]]
    for place in [*places, snapshot["results"], snapshot["results"]["rows"][0]]:
        place["added_later"] = {"any": ["value", 1]}
    entrant["setup"] = digest_of(entrant["facts"])


def test_a_snapshot_with_fields_that_a_later_release_added_verifies(site):
    assert failure(resigned(site, add_fields), site.keys) is None


def test_an_added_field_is_under_the_signature(site):
    changed = resigned(site, add_fields).replace(b'"value",', b'"other",', 1)
    assert failure(changed, site.keys).name == "digest"


def test_a_field_added_to_a_setup_is_part_of_its_digest(site):
    changed = resigned(site, lambda snapshot: snapshot["entrants"][0]["facts"].update(added_later=1))
    assert "does not agree with its setup" in failure(changed, site.keys).detail


def test_another_key_s_signature_fails(site):
    assert "not in the keys" in failure(resigned(site, lambda snapshot: None, SigningKey.generate()), site.keys).detail


@pytest.mark.parametrize(
    "content",
    [b"", b"[]", b"{", b"\xff", b"[" * 10**5, b'{"a":1,"a":1}', b'{"signature":{},"snapshot":{"a":1.0}}'],
    ids=lambda content: repr(content[:12]),
)
def test_what_is_no_signed_document_gets_one_sentence(site, content):
    assert failure(content, site.keys).name == "document"


def test_the_command_needs_no_database_and_says_why_it_fails(site, tmp_path):
    cli, files = Cli(tmp_path / "data", tmp_path), site.said["publish"]
    assert cli.json("verify", files["snapshot"], "--keys", files["keys"])["ok"]
    assert cli.refusal("verify", files["snapshot"])["code"] == "no_keys"
    (tmp_path / "changed.json").write_bytes(site.content.replace(b'"title":"Calc', b'"title":"Talc'))
    assert "changed after it was signed" in cli.run("verify", "changed.json", "--keys", files["keys"], status=1).stdout
    assert not cli.data.exists()


def test_a_file_over_the_limit_is_refused_in_a_sentence(tmp_path):
    with (tmp_path / "huge.json").open("wb") as file:
        file.truncate(128 * 2**20 + 1)
    refusal = Cli(tmp_path / "data", tmp_path).refusal("verify", "huge.json")
    assert refusal["message"] == "huge.json is over the limit of 134,217,728 bytes."


def test_a_site_of_format_1_with_its_log_and_a_contribution_verifies_for_good():
    site = FIXTURES / "site"
    found = audits.run_audit(Target(str(site), str(site / ".well-known/fullbench-benchmark-keys.json"))).found
    assert (found.ok, found.checks[-1].name, found.checks[-1].detail[-9:]) == (True, "contributions", "1 ranked.")


def test_regrading_reads_a_repository_that_is_of_no_benchmark():
    assert (
        git_objects.cache_user(mining_models.Source(repository="https://github.com/acme/calc"))
        == cache_users.UNKNOWN_USER
    )
