"""Putting an export into a folder. It takes the place of all that an earlier one wrote there, and of nothing else."""

import hashlib
import json
import re
import shutil
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from benchmarks.evaluations import run_reference
from benchmarks.exchange import task_files
from benchmarks.exchange.exports import exporter, task_writer
from benchmarks.exchange.exports.exporter import LOSSES, Export
from fullbench.error_codes import Code
from fullbench.errors import Refusal

# It has the SHA-256 of each file that the last export wrote, by its path.
RECORD = ".fullbench-export.json"
# Once there, these are a person's to edit.
_KEPT = (".gitattributes", f"tasks/{run_reference.FILE_NAME}")
_ANOTHER = "Choose another folder."


def save_export(export: Export, out: Path) -> None:
    """Nothing is replaced until all of it has been made."""
    if out.exists() and not out.is_dir():
        raise Refusal(Code.FOLDER_IN_USE, f"{out} is a file.", "Name a folder.")
    earlier_tasks = _earlier_tasks(export, out)
    shutil.rmtree(draft := out / ".exporting", ignore_errors=True)
    try:
        made = _write_draft(export, draft, out)
        if not export.digests:
            raise Refusal(Code.CANNOT_EXPORT, exporter.format_loss(export.losses[0]))
        earlier = _recorded(out) or _recognised(out, earlier_tasks, made)
        _require_nothing_lost(out, made, earlier)
        # If this is cut short, the next export still knows the files of both for an export's.
        _record(out, dict.fromkeys((*earlier, *made), ""))
        for name in earlier.keys() - made.keys():
            if _is_as_written(out / name, earlier[name]):
                _remove(out, name)
        for name in made:
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).replace(out / name)
        _record(out, made)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _write_draft(export: Export, draft: Path, out: Path) -> dict[str, str]:
    """Writes the export's files into the draft folder, and returns the hash of each by its path."""
    made = {}
    for name, file in export.files():
        if name in _KEPT and (out / name).exists():
            continue
        (path := draft / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(file.content)
        path.chmod(0o755 if file.mode == task_files.PROGRAM else 0o644)
        made[name] = hashlib.sha256(file.content).hexdigest()
    return made


def _require_nothing_lost(out: Path, made: Collection[str], earlier: dict[str, str]) -> None:
    earlier_folders = {_task_folder(name) for name in earlier}
    new_folders = sorted({_task_folder(name) for name in made} - earlier_folders - {""})
    for name in (*new_folders, *made):
        if name not in earlier and (out / name).exists():
            raise Refusal(Code.FOLDER_IN_USE, f"{out} has a {name} that no export of it wrote.", _ANOTHER)
    for name in filter(earlier.__contains__, made):
        # It is the one file of a task that may be edited. A change to any other is damage, which exporting mends.
        if name.endswith("/instruction.md") and (out / name).exists() and not _is_as_written(out / name, earlier[name]):
            step = f"Move it away to have it written again. Or else: {_ANOTHER.lower()}"
            raise Refusal(Code.FOLDER_IN_USE, f"{out / name} has been edited, and would be replaced.", step)


def _task_folder(name: str) -> str:
    return found[0] if (found := re.match(r"tasks/[^/]+(?=/)", name)) else ""


def _is_as_written(path: Path, digest: str) -> bool:
    """Says whether it is a file with that hash. An empty hash stands for any."""
    return path.is_file() and digest in ("", hashlib.sha256(path.read_bytes()).hexdigest())


def _remove(out: Path, name: str) -> None:
    """Removes the file, and the folders that it leaves empty."""
    (out / name).unlink()
    with suppress(OSError):
        for folder in Path(name).parents[:-1]:
            (out / folder).rmdir()


def _record(out: Path, hashes: dict[str, str]) -> None:
    ours = {name: digest for name, digest in sorted(hashes.items()) if name not in _KEPT}
    (out / RECORD).write_bytes(task_writer.as_json(ours).content)


def _recorded(out: Path) -> dict[str, str]:
    with suppress(FileNotFoundError, ValueError, AttributeError):
        # The folder may be a checkout that others write to, so its record may not name a file outside it.
        listed = json.loads((out / RECORD).read_bytes()).items()
        return {name: str(digest) for name, digest in listed if (out / name).resolve().is_relative_to(out.resolve())}
    return {}


def _recognised(out: Path, tasks: list[str], made: Collection[str]) -> dict[str, str]:
    """Returns an export's files in a folder that has no record of them, such as an unpacked download."""
    if not tasks:
        return {}
    found = [name for name in made if "/" not in name or _task_folder(name).removeprefix("tasks/") in tasks]
    for folder in out.glob("tasks/*/"):
        if folder.name in tasks:
            found += [f"tasks/{folder.name}/{path}" for path in _files_of_intact_task(folder)]
    found += [f"transcripts/{path.name}" for path in out.glob("transcripts/attempt-*.json") if _is_transcript(path)]
    return dict.fromkeys(found, "")


def _files_of_intact_task(folder: Path) -> Iterator[str]:
    files = task_files.read(task_files.on_disk(folder))
    with suppress(ValueError, LookupError, TypeError):
        if json.loads(files[task_writer.MANIFEST].content)["digest"] == task_writer.sealed_digest(files):
            ours = ("environment/", "tests/", "solution/")
            yield from (path for path in files if path.startswith(ours) or path in ("task.toml", "instruction.md"))


def _is_transcript(path: Path) -> bool:
    with suppress(OSError, ValueError, LookupError, TypeError):
        return bool(json.loads(path.read_bytes())["session_id"] == path.stem)
    return False


def _earlier_tasks(export: Export, out: Path) -> list[str]:
    """The tasks that were last exported there."""
    with suppress(FileNotFoundError, ValueError, LookupError, TypeError):
        record = json.loads((out / LOSSES).read_bytes())
        if (record["benchmark"], record["format"]) != (export.benchmark.name, export.format):
            raise Refusal(Code.FOLDER_IN_USE, f"{out} holds {record['benchmark']} as {record['format']}.", _ANOTHER)
        return list(record["tasks"])
    return []
