"""The files through which a supervisor and the processes of one of its clusters signal to each other."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

FOLDER_VARIABLE = "FULLBENCH_CLUSTER_FOLDER"


@dataclass(frozen=True)
class ClusterState:
    """The shared state of one cluster: its last sign of life, its running jobs, and any request to stop."""

    # None outside a cluster, where every write is dropped.
    folder: Path | None

    @classmethod
    def of_this_process(cls) -> "ClusterState":
        """Returns the state of the cluster that this process belongs to."""
        return cls(Path(os.environ[FOLDER_VARIABLE]) if FOLDER_VARIABLE in os.environ else None)

    def record_activity(self) -> None:
        """Records a sign of life, so that the supervisor does not restart the cluster."""
        self._write("activity")

    def last_activity(self) -> float:
        """Returns the time of the cluster's last sign of life, in seconds since 1970."""
        return (self.folder / "activity").stat().st_mtime if self.folder else 0

    def request_drain(self) -> None:
        """Tells this lane's django-q2 processes to finish their running jobs and take no more, via a marker file."""
        self._write("draining")

    def is_draining(self) -> bool:
        return self.is_stopping() or self._exists("draining")

    def request_stop(self) -> None:
        """Tells the cluster to interrupt its running jobs and put them back in the queue."""
        self._write("stopping")

    def is_stopping(self) -> bool:
        return self._exists("stopping")

    @contextmanager
    def busy(self) -> Iterator[None]:
        """Marks this process as busy with a job until the block ends, in a file that its supervisor reads.

        Enter the block before claiming a job, so that a supervisor that waits for running jobs to finish cannot miss
        the job.
        """
        self.set_job_name("")
        try:
            yield
        finally:
            if self.folder:
                (self.folder / str(os.getpid())).unlink(missing_ok=True)

    def set_job_name(self, name: str) -> None:
        """Records which job this process is running, for the operator's list of workers."""
        self._write(str(os.getpid()), name)

    def job_names(self) -> Iterator[str]:
        """Yields the name of the job that each of this lane's busy django-q2 processes is running.

        Yields "" for a process that is still looking for a job.
        """
        if not self.folder:
            return
        for path in self.folder.glob("[0-9]*"):
            with suppress(FileNotFoundError):
                if psutil.pid_exists(int(path.name)):
                    yield path.read_text()

    def _exists(self, name: str) -> bool:
        return bool(self.folder and (self.folder / name).exists())

    def _write(self, name: str, text: str = "") -> None:
        # A full disk must not stop the work that would report it.
        with suppress(OSError):
            if self.folder:
                (self.folder / name).write_text(text)
