"""Makes real git repositories, commit by commit, with fixed authors and dates."""

import os
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

AUTHOR = "Planted Author"
ADDRESS = "planted.author@example.org"


class Repo:
    def __init__(self, path):
        self.path = Path(path)
        self.path.mkdir(parents=True)
        self.clock = datetime(2026, 3, 1, 12, tzinfo=UTC)
        self.git("init", "-q", "-b", "main")

    def git(self, *args, stdin=None, **variables):
        self.clock += timedelta(minutes=1)
        env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        for who in ("AUTHOR", "COMMITTER"):
            env |= {f"GIT_{who}_NAME": AUTHOR, f"GIT_{who}_EMAIL": ADDRESS, f"GIT_{who}_DATE": self.clock.isoformat()}
        done = subprocess.run(["git", *args], cwd=self.path, env=env | variables, input=stdin, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def head(self):
        return self.git("rev-parse", "HEAD").decode().strip()

    def write(self, files):
        """Writes files into the work tree. None deletes a file, a Path makes a symbolic link, and a number sets a mode."""
        for name, content in files.items():
            path = self.path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                subprocess.run(["rm", "-rf", path], check=True)
            elif isinstance(content, Path):
                subprocess.run(["rm", "-rf", path], check=True)
                path.symlink_to(content)
            elif isinstance(content, int):
                path.chmod(content)
            else:
                path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def read(self, name):
        return (self.path / name).read_text()

    def commit(self, message, files=None, *, committed=None, authored=None):
        self.write(files or {})
        self.git("add", "-Af")
        dates = {"GIT_COMMITTER_DATE": committed, "GIT_AUTHOR_DATE": authored or committed}
        message = message if isinstance(message, bytes) else message.encode()
        self.git("commit", "-q", "--allow-empty", "-F-", stdin=message, **{k: v for k, v in dates.items() if v})
        return self.head()

    def patch(self, parent, files, scratch):
        """Returns the patch that results from writing the files over a commit."""
        clone = Repo(scratch)
        clone.git("fetch", "-q", self.path, parent)
        clone.git("checkout", "-q", parent)
        clone.write(files)
        clone.git("add", "-Af")
        return clone.git("diff", "--cached", "--binary", "-M")

    @classmethod
    def existing(cls, path):
        repo = cls.__new__(cls)
        repo.path = Path(path)
        repo.clock = datetime(2026, 6, 1, 12, tzinfo=UTC)
        return repo
