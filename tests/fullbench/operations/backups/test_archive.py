"""A file is restored only if it is a whole backup that this release can read."""

import hashlib
import json
import zipfile

import pytest

from fullbench.errors import Refusal
from fullbench.operations.backups import archive, tables

PATCH_MEMBER = archive.file_member(hashlib.sha256(b"A patch").hexdigest())


def write_backup(path, members, **manifest_changes):
    manifest = {
        "version": "0.1.0",
        "taken_at": "2026-01-01T00:00:00Z",
        "data_dir": "/data",
        "schema_nodes": [],
        "rows": 0,
        "files": 1,
        "variables": [],
        "lost": [],
    }
    with zipfile.ZipFile(path, "w") as zip_file:
        zip_file.writestr(archive.MANIFEST_NAME, json.dumps(manifest | manifest_changes))
        for name, content in members.items():
            zip_file.writestr(name, content)
    return path


def check(path):
    with archive.open_verified(path) as (zip_file, manifest):
        archive.require_all_members(zip_file, manifest, tables=[])


def refusal_code(path):
    with pytest.raises(Refusal) as raised:
        check(path)
    return raised.value.code


def test_a_whole_backup_passes_and_a_truncated_copy_does_not(tmp_path):
    path = write_backup(tmp_path / "site.zip", {PATCH_MEMBER: b"A patch"})
    check(path)
    path.write_bytes(path.read_bytes()[:-30])
    assert refusal_code(path) == "bad_backup"


@pytest.mark.parametrize(
    ("members", "manifest_changes", "code"),
    [
        pytest.param({PATCH_MEMBER: b"Changed"}, {}, "bad_backup", id="a file was changed and zipped again"),
        pytest.param({}, {}, "bad_backup", id="a file was removed"),
        pytest.param({"data/../x": b""}, {}, "unsafe_path", id="a path leaves the data folder"),
        pytest.param({}, {"format": archive.FORMAT + 1}, "backup_too_new", id="a later format"),
    ],
)
def test_a_bad_backup_is_refused(tmp_path, members, manifest_changes, code):
    assert refusal_code(write_backup(tmp_path / "site.zip", members, **manifest_changes)) == code


def test_a_backup_with_a_migration_that_this_release_lacks_is_too_new(db):
    with pytest.raises(Refusal, match=r"lacks the migration runs\.9999"):
        tables.resolve_schema([("runs", "9999")])


def test_every_column_of_a_backup_is_of_a_kind_that_django_itself_reads_from_text(db):
    models = tables.models_at(tables.current_schema()).values()
    fields = [field for model in models for field in model._meta.concrete_fields]
    assert len(fields) > 400
    assert [str(field) for field in fields if not type(field).__module__.startswith("django.db.")] == []
