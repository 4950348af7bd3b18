"""Generates the sample project: a small kitchen library with a real git history."""

import tomllib
from datetime import UTC, datetime, time, timedelta
from importlib.resources import files
from pathlib import Path

from django.conf import settings

from fullbench.host import caches
from fullbench.host.git import Repository
from mining.dates import today

_PATH = "sample/larder"


def ensure_sample() -> str:
    """Generates the sample project's git repository if it is missing, and returns the repository's URL.

    The URL is made up. Fullbench redirects fetches of that URL to the generated folder.
    """
    path = Path(settings.SAMPLE_DIR) / _PATH
    path.parent.mkdir(parents=True, exist_ok=True)
    with caches.locked(path):
        if not (path / "refs/heads/main").exists():
            caches.remove_tree(path)
            Repository.create(path).run("fast-import", "--quiet", stdin=_fast_import_stream())
    return f"https://{settings.SAMPLE_HOST}/{_PATH}"


def _fast_import_stream() -> bytes:
    """Returns the commits of sample.toml as input for `git fast-import`, nine days apart and ending before today."""
    commits = tomllib.loads(files(__package__).joinpath("sample.toml").read_text(encoding="utf-8"))["commit"]
    tree: dict[str, str] = {}
    # The made-up models' luck follows the commits' ids, so all who make the sample on one day get the same results.
    noon = datetime.combine(today(), time(12), UTC)
    stream = b""
    for number, commit in enumerate(commits):
        moment = noon - timedelta(days=9 * (len(commits) - number))
        stream += b"commit refs/heads/main\ncommitter Sample <sample@sample.invalid> %d +0000\n" % moment.timestamp()
        stream += _data_command(commit["message"])
        for edit in commit["edit"]:
            path = edit["path"]
            old = tree.get(path, "")
            tree[path] = old.replace(edit["replace"], edit["with"]) if "replace" in edit else old + edit["append"]
            stream += f"M 100644 inline {path}\n".encode() + _data_command(tree[path])
    return stream


def _data_command(text: str) -> bytes:
    return b"data %d\n%s\n" % (len(text.encode()), text.encode())
