"""The files through which a supervisor and the processes of one of its clusters tell each other how things stand."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

VARIABLE = "FULLBENCH_CLUSTER_FOLDER"


@dataclass(frozen=True)
class Post:
    # None outside a cluster, where nobody is told anything.
    folder: Path | None

    @classmethod
    def of_this_process(cls) -> "Post":
        return cls(Path(os.environ[VARIABLE]) if VARIABLE in os.environ else None)

    def pulse(self) -> None:
        self._write("pulse")

    def last_pulse(self) -> float:
        return (self.folder / "pulse").stat().st_mtime if self.folder else 0

    def drain(self) -> None:
        """No more jobs are to be taken."""
        self._write("draining")

    def is_draining(self) -> bool:
        return self.is_dismissed() or bool(self.folder and (self.folder / "draining").exists())

    def dismiss(self) -> None:
        """Jobs are to be handed back."""
        self._write("dismissed")

    def is_dismissed(self) -> bool:
        return bool(self.folder and (self.folder / "dismissed").exists())

    @contextmanager
    def busy(self) -> Iterator[None]:
        """From before a claim, so that a supervisor that drains can never miss a job."""
        self.name_job("")
        try:
            yield
        finally:
            if self.folder:
                (self.folder / str(os.getpid())).unlink(missing_ok=True)

    def name_job(self, name: str) -> None:
        self._write(str(os.getpid()), name)

    def jobs(self) -> Iterator[str]:
        """One for each busy process; empty if it is only looking."""
        for path in self.folder.glob("[0-9]*") if self.folder else ():
            with suppress(FileNotFoundError):
                if psutil.pid_exists(int(path.name)):
                    yield path.read_text()

    def _write(self, name: str, text: str = "") -> None:
        # A full disk must not stop the work that would report it.
        with suppress(OSError):
            if self.folder:
                (self.folder / name).write_text(text)
