"""Fills /opt/env with exactly the files in the lock, each checked against its hash. Runs online."""

import hashlib
import json
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from sandboxes.recipes.java.runtime import downloads, tools
from sandboxes.recipes.java.runtime.builds import Build

_PARALLEL_DOWNLOADS = 8
_SILENCE_SECONDS = 900


def install(lock: dict[str, Any]) -> None:
    """Installs the build tool, and the locked files as a Maven repository. Raises DownloadFailed."""
    (tools.ENV / "repository").mkdir()
    with ThreadPoolExecutor(_PARALLEL_DOWNLOADS) as pool:
        list(pool.map(_install_file, lock["files"], lock["files"].values()))
    entry = lock["distribution"]
    archive = _download_exactly(downloads.distribution_url(entry["place"]), entry["sha256"]) if entry else None
    tools.install_tools(lock["tool"], archive, lock["maven_wrapper_url"])
    settings = {
        "maven-arguments.json": json.dumps(lock["maven_arguments"]),
        "left-out-modules.txt": "".join(f"{Path('/work', folder)}\n" for folder in lock["left_out"]),
    }
    tools.write_files(tools.ENV, settings)
    if lock["tool"] == "gradle":
        _compile_build_scripts(Path("/work", lock["root"]))


def _install_file(path: str, entry: dict[str, str]) -> None:
    if "text" in entry:
        content = entry["text"].encode("latin-1")
    else:
        url = downloads.artifact_url(entry.get("repository") or downloads.index_url(), entry.get("release_path", path))
        content = _download_exactly(url, entry["sha256"])
    target = tools.ENV / "repository" / path
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_bytes(content)
    if target.name == "maven-metadata.xml":
        # Maven's local repository names this file after the repository that it came from.
        target.with_name("maven-metadata-central.xml").write_bytes(content)


def _download_exactly(url: str, sha256: str) -> bytes:
    content = downloads.download(url)
    name = url.rpartition("/")[2]
    if content is None:
        raise downloads.DownloadFailed(f"{name} is locked, and its repository no longer has it.")
    if hashlib.sha256(content).hexdigest() != sha256:
        raise downloads.DownloadFailed(f"{name} has changed since it was locked.")
    return content


def _compile_build_scripts(root: Path) -> None:
    """Runs Gradle on the build scripts in /work, which has no sources, and keeps the caches that it fills.

    Compiling scripts and plug-ins takes most of a first run. If it fails here, each run does that work itself.
    """
    if not root.is_dir():
        return
    home = tempfile.mkdtemp()
    tools.start_repository(Path("/work"))
    Build("gradle", root, {"FULLBENCH_TOOL_HOME": home}, _SILENCE_SECONDS).fetch_dependencies([], [])
    caches = Path(home, ".gradle/caches")
    if caches.is_dir():
        shutil.move(caches, tools.ENV / "gradle-home/caches")
        subprocess.run(["chmod", "-R", "a+rX", tools.ENV / "gradle-home"], check=True)


if __name__ == "__main__":
    try:
        install(json.loads((tools.FILES / "lock.json").read_text()))
    except downloads.DownloadFailed as error:
        sys.exit(f"error: {error}")
