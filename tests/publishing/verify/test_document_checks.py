"""The checks of a document by itself, on a snapshot that the command line published."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from nacl.signing import SigningKey

from fullbench.util.values import digest_of
from publishing.verify import document_checks
from tests.publishing.helpers import FORMAT_1


def failed_check(content, keys):
    """Verifies a document, and returns the check that failed, or None."""
    verification = document_checks.verify_document(content, lambda key_id, origin: (keys, "the keys"))
    return None if verification.ok else verification.checks[-1]


def with_byte(content, index, byte):
    return content[:index] + bytes([byte]) + content[index + 1 :]


def add_fields_everywhere(snapshot):
    entrant = snapshot["entrants"][0]
    objects = [
        snapshot,
        snapshot["page"],
        snapshot["tasks"][0],
        entrant,
        entrant["attempts"][0],
        entrant["facts"],
        snapshot["results"],
        snapshot["results"]["rows"][0],
    ]
    for fields in objects:
        fields["added_later"] = {"any": ["value", 1]}
    entrant["setup"] = digest_of(entrant["facts"])


def test_a_format_1_snapshot_still_verifies():
    assert failed_check((FORMAT_1 / "snapshot.json").read_bytes(), (FORMAT_1 / "keys.json").read_bytes()) is None


@pytest.mark.parametrize(
    "content",
    [b"", b"[]", b"{", b"\xff", b"[" * 10**5, b'{"a":1,"a":1}', b'{"signature":{},"snapshot":{"a":1.0}}'],
    ids=lambda content: repr(content[:12]),
)
def test_what_is_not_a_signed_document_fails_the_first_check(content):
    assert failed_check(content, (FORMAT_1 / "keys.json").read_bytes()).name == "document"


@pytest.mark.integration
class TestAChangedSnapshot:
    def test_white_space_makes_no_difference(self, signed):
        assert failed_check(signed.resign(), signed.keys) is None

    @given(data=st.data())
    def test_any_changed_byte_fails(self, signed, data):
        index = data.draw(st.integers(0, len(signed.content) - 1))
        byte = data.draw(st.integers(0, 255).filter(lambda byte: byte != signed.content[index]))
        assert failed_check(with_byte(signed.content, index, byte), signed.keys)

    def test_each_byte_of_the_signature_counts(self, signed):
        for index in range(signed.content.index(b',"snapshot":')):
            assert failed_check(with_byte(signed.content, index, signed.content[index] + 1), signed.keys), index

    def test_a_signature_by_another_key_fails(self, signed):
        assert "not in the keys" in failed_check(signed.resign(key=SigningKey.generate()), signed.keys).detail

    @pytest.mark.parametrize(
        ("change", "check", "detail"),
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
            (lambda s: s.update(logged=False), "format", "logged"),
        ],
    )
    def test_a_change_that_is_signed_with_the_real_key_is_named(self, signed, change, check, detail):
        failed = failed_check(signed.resign(change), signed.keys)
        assert failed.name == check
        assert detail in failed.detail

    def test_fields_that_a_later_release_added_are_ignored(self, signed):
        assert failed_check(signed.resign(add_fields_everywhere), signed.keys) is None

    def test_an_added_field_is_under_the_signature(self, signed):
        changed = signed.resign(add_fields_everywhere).replace(b'"value",', b'"other",', 1)
        assert failed_check(changed, signed.keys).name == "digest"

    def test_a_field_added_to_a_setup_is_part_of_its_digest(self, signed):
        changed = signed.resign(lambda snapshot: snapshot["entrants"][0]["facts"].update(added_later=1))
        assert "does not agree with its setup" in failed_check(changed, signed.keys).detail
