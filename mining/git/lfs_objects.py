"""Fetches a repository's Git LFS objects, checks them against their pointers, and caches them as git blobs."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from fullbench.errors import Refusal
from fullbench.host import caches, remote_hosts
from fullbench.host.git import Repository
from mining.access import ANONYMOUS
from mining.git import mirrors, remotes
from mining.git.lfs_pointers import Pointer
from mining.git.lfs_servers import BATCH_SIZE, LfsServer
from mining.git.linked_hosts import HostRules, Unavailable

_CHUNK_BYTES = 2**20


class LfsObjects:
    """The cached LFS objects of one repository. `configured_url` is the `lfs.url` in its `.lfsconfig`, if any."""

    def __init__(self, repository: str, configured_url: str, rules: HostRules) -> None:
        self._repository = repository
        self._configured_url = configured_url
        self._rules = rules
        key = mirrors.mirror_path(repository, rules.access_for(repository)).name
        self.copy = Repository(caches.get_or_build("lfs", key, Repository.create))

    def blob_of(self, pointer: Pointer) -> str:
        """Returns the id of the git blob with an object's content, or an empty string if it has not been fetched."""
        record = self._record(pointer)
        return record.read_text() if record.exists() else ""

    def fetch(self, pointers: Iterable[Pointer]) -> dict[Pointer, str]:
        """Fetches the objects that are not cached, and returns a sentence about each one that cannot be had.

        Raises Fault if a failure may pass.
        """
        failures: dict[Pointer, str] = {}
        with caches.locked(self.copy.path):
            missing = [each for each in dict.fromkeys(pointers) if not (self.blob_of(each) or self._copy_local(each))]
            for start in range(0, len(missing), BATCH_SIZE):
                batch = missing[start : start + BATCH_SIZE]
                try:
                    failures |= self._download(batch)
                except Unavailable as error:
                    failures |= dict.fromkeys(batch, str(error))
        return failures

    def _copy_local(self, pointer: Pointer) -> bool:
        """Adds an object from the repository's own LFS folder if it is on this machine, and tells whether it was."""
        location = remotes.fetch_location(self._repository)
        if location.startswith("file://"):
            location = url2pathname(urlsplit(location).path)
        for git_folder in (f"{location}/.git", location, f"{location}.git") if location.startswith("/") else ():
            path = Path(git_folder, "lfs/objects", pointer.oid[:2], pointer.oid[2:4], pointer.oid)
            if path.is_file() and path.stat().st_size == pointer.size and self._add(pointer, _read_chunks(path)):
                return True
        # An empty object is never stored.
        return pointer.size == 0 and self._add(pointer, [])

    def _download(self, pointers: Sequence[Pointer]) -> dict[Pointer, str]:
        server = self._server()
        downloads = server.find_downloads(pointers)
        failures = {}
        for pointer in pointers:
            try:
                if pointer.oid not in downloads:
                    raise Unavailable("The LFS server does not have it.")
                if not self._add(pointer, server.download(downloads[pointer.oid], pointer.size)):
                    raise Unavailable("What the LFS server sent does not match its pointer.")
            except Unavailable as error:
                failures[pointer] = str(error)
        return failures

    def _server(self) -> LfsServer:
        """Returns the repository's LFS server, after FULLBENCH_GIT_MIRRORS. Raises Unavailable if none may be asked."""
        url = f"{self._repository}.git/info/lfs"
        if self._configured_url:
            try:
                url = remote_hosts.parse_base_url(self._configured_url)
            except Refusal:
                raise Unavailable("The address in .lfsconfig is not a plain http or https URL.") from None
            self._rules.require_allowed(url)
        location = remotes.fetch_location(url)
        if not location.startswith(("http://", "https://")):
            raise Unavailable("The repository's copy on this machine lacks it. Run `git lfs fetch --all` there.")
        # As with git, a mirror never gets the token of the host that it stands for.
        access = self._rules.access_for(url) if location == url else ANONYMOUS
        return LfsServer(location, access, self._rules.is_local)

    def _add(self, pointer: Pointer, chunks: Iterable[bytes]) -> bool:
        """Stores an object's content if it matches its pointer, and tells whether it did."""
        digest = hashlib.sha256()
        with caches.scratch() as folder:
            content = folder / "content"
            with content.open("wb") as file:
                for chunk in chunks:
                    digest.update(chunk)
                    file.write(chunk)
            if Pointer(digest.hexdigest(), content.stat().st_size) != pointer:
                return False
            (folder / "record").write_text(self.copy.text("hash-object", "-w", "--no-filters", content))
            (folder / "record").replace(self._record(pointer))
        return True

    def _record(self, pointer: Pointer) -> Path:
        # The size is in the name, so that a pointer which understates it cannot get past the limit on size.
        return self.copy.path / "info" / f"{pointer.oid}-{pointer.size}"


def _read_chunks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            yield chunk
