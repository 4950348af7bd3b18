"""Saves an export into a folder, where it replaces all that an earlier export wrote and nothing else."""

import hashlib
import json
import re
import shutil
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from benchmarks.evaluations import run_reference
from benchmarks.exchange import layout, task_files
from benchmarks.exchange.exports import exporter, task_writer
from benchmarks.exchange.exports.exporter import LOSSES_FILE, Export
from fullbench.error_codes import Code
from fullbench.errors import Refusal

# This file has the SHA-256 of each file that the last export wrote, by its path.
_RECORD_FILE = ".fullbench-export.json"
# Once these files exist, they are the user's to edit.
_NEVER_REPLACED = (".gitattributes", f"tasks/{run_reference.FILE_NAME}")
_CHOOSE_ANOTHER = "Choose another folder."


def save_export(export: Export, out: Path) -> None:
    """Writes an export into the folder `out`, and deletes the unedited files that only an earlier export there had.

    Nothing is replaced until every file has been made. Refuses if the folder holds an export of another benchmark or
    format, or if it would overwrite a file that no export wrote or an edited instruction.md.
    """
    if out.exists() and not out.is_dir():
        raise Refusal(Code.FOLDER_IN_USE, f"{out} is a file.", "Name a folder.")
    earlier_tasks = _earlier_tasks(export, out)
    draft = out / ".exporting"
    shutil.rmtree(draft, ignore_errors=True)
    try:
        written = _write_draft(export, draft, out)
        if not export.digests:
            raise Refusal(Code.CANNOT_EXPORT, exporter.format_loss(export.losses[0]))
        earlier = _read_record(out) or _recognise_export(out, earlier_tasks, written)
        _require_nothing_lost(out, written, earlier)
        # If this export is interrupted, the next one can still tell that both sets of files are an export's.
        _write_record(out, dict.fromkeys((*earlier, *written), ""))
        for name in earlier.keys() - written.keys():
            if _has_hash(out / name, earlier[name]):
                _remove(out, name)
        for name in written:
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).replace(out / name)
        _write_record(out, written)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _write_draft(export: Export, draft: Path, out: Path) -> dict[str, str]:
    """Writes the export's files into the temporary folder `draft`, and returns the SHA-256 of each by its path.

    It skips .gitattributes and run-reference.toml if the final folder `out` has them already, since a user may edit
    those.
    """
    written = {}
    for name, file in export.files():
        if name in _NEVER_REPLACED and (out / name).exists():
            continue
        path = draft / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(file.content)
        path.chmod(0o755 if file.mode == task_files.EXECUTABLE else 0o644)
        written[name] = hashlib.sha256(file.content).hexdigest()
    return written


def _require_nothing_lost(out: Path, written: Collection[str], earlier: dict[str, str]) -> None:
    """Refuses if saving an export's files into the folder `out` would overwrite a user's work.

    That means a file or task folder that no earlier export wrote, or an edited instruction.md. `written` holds the new
    export's paths, and `earlier` maps the earlier export's paths to their hashes.
    """
    earlier_folders = {_task_folder(name) for name in earlier}
    new_folders = sorted({_task_folder(name) for name in written} - earlier_folders - {""})
    for name in (*new_folders, *written):
        if name not in earlier and (out / name).exists():
            raise Refusal(Code.FOLDER_IN_USE, f"{out} has a {name} that no export of it wrote.", _CHOOSE_ANOTHER)
    for name in filter(earlier.__contains__, written):
        # Of a task's files, only the instruction may be edited. Any other change is damage, which exporting fixes.
        if name.endswith("/instruction.md") and (out / name).exists() and not _has_hash(out / name, earlier[name]):
            advice = "Move it away to have it written again, or choose another folder."
            raise Refusal(Code.FOLDER_IN_USE, f"{out / name} has been edited, and would be replaced.", advice)


def _task_folder(name: str) -> str:
    """Returns `tasks/NAME` for a path inside a task, and otherwise an empty string."""
    match = re.match(r"tasks/[^/]+(?=/)", name)
    return match[0] if match else ""


def _has_hash(path: Path, digest: str) -> bool:
    """Returns whether `path` is a file whose SHA-256 hash is `digest`. An empty `digest` matches any file."""
    return path.is_file() and digest in ("", hashlib.sha256(path.read_bytes()).hexdigest())


def _remove(out: Path, name: str) -> None:
    """Deletes the file at the path `name` in the export's folder `out`, and any subfolders that this leaves empty."""
    (out / name).unlink()
    with suppress(OSError):
        for folder in Path(name).parents[:-1]:
            (out / folder).rmdir()


def _write_record(out: Path, hashes: dict[str, str]) -> None:
    recorded = {name: digest for name, digest in sorted(hashes.items()) if name not in _NEVER_REPLACED}
    (out / _RECORD_FILE).write_bytes(task_writer.json_file(recorded).content)


def _read_record(out: Path) -> dict[str, str]:
    """Returns the SHA-256 of each file that the last export wrote in the folder `out`, by the file's path.

    They are read from the folder's .fullbench-export.json. The result is empty if that is missing or damaged.
    """
    with suppress(FileNotFoundError, ValueError, AttributeError):
        # The folder may be a checkout that others write to, so its record may not name a file outside it.
        entries = json.loads((out / _RECORD_FILE).read_bytes()).items()
        return {name: str(digest) for name, digest in entries if (out / name).resolve().is_relative_to(out.resolve())}
    return {}


def _recognise_export(out: Path, tasks: list[str], written: Collection[str]) -> dict[str, str]:
    """Finds the files that an earlier export wrote, in a folder that lacks its record of file hashes.

    An unpacked download is such a folder. Returns each file's path with an empty hash, which matches any content.
    """
    if not tasks:
        return {}
    names = [name for name in written if "/" not in name or _task_folder(name).removeprefix("tasks/") in tasks]
    for folder in out.glob("tasks/*/"):
        if folder.name in tasks:
            names += [f"tasks/{folder.name}/{path}" for path in _files_of_intact_task(folder)]
    names += [f"transcripts/{path.name}" for path in out.glob("transcripts/attempt-*.json") if _is_transcript(path)]
    return dict.fromkeys(names, "")


def _files_of_intact_task(folder: Path) -> Iterator[str]:
    """Yields the exported files' paths in a task's folder, or nothing if they differ from the manifest's digest."""
    files = task_files.read_files(task_files.list_on_disk(folder))
    with suppress(ValueError, LookupError, TypeError):
        if json.loads(files[layout.MANIFEST].content)["digest"] == layout.sealed_digest(files):
            for path in files:
                if path.startswith(layout.SEALED_FOLDERS) or path in ("task.toml", "instruction.md"):
                    yield path


def _is_transcript(path: Path) -> bool:
    with suppress(OSError, ValueError, LookupError, TypeError):
        return bool(json.loads(path.read_bytes())["session_id"] == path.stem)
    return False


def _earlier_tasks(export: Export, out: Path) -> list[str]:
    """Returns the names of the tasks that the last export wrote to the output folder, or an empty list.

    Refuses if the folder holds an export of another benchmark, or in another format.
    """
    with suppress(FileNotFoundError, ValueError, LookupError, TypeError):
        record = json.loads((out / LOSSES_FILE).read_bytes())
        if (record["benchmark"], record["format"]) != (export.benchmark.name, export.format):
            message = f"{out} holds {record['benchmark']} as {record['format']}."
            raise Refusal(Code.FOLDER_IN_USE, message, _CHOOSE_ANOTHER)
        return list(record["tasks"])
    return []
