"""Keeps what a try's clients have printed so far, for a try that does not reach its end.

An interrupted try stores its transcript and its log as it stops. A killed worker cannot, so while a try runs, what is
new in its transcript also goes to the database every few seconds.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from django.db import Error, connection

from benchmarks.runs.models import BaseTry, TranscriptPiece, Try
from fullbench.errors import Fault
from fullbench.host import storage
from sandboxes.protocol import CommandOutput

PIECE_SECONDS = 3


class Recording:
    """The output of a try's steps, which can be read while they are still printing."""

    def __init__(self) -> None:
        self._steps: list[tuple[bytes, CommandOutput]] = []

    def start_step(self, heading: bytes) -> CommandOutput:
        """Starts recording a step, and returns the buffers that collect its client's output.

        In a pipeline, `heading` is the transcript line that names the step.
        """
        output = CommandOutput()
        separator = b"\n" if self._steps else b""
        self._steps.append((separator + heading, output))
        return output

    def transcript(self, start: int = 0) -> bytes:
        """Returns the transcript so far, from the byte at `start` on."""
        parts = []
        for heading, output in list(self._steps):
            for part in (heading, output.stdout):
                # Another thread may be adding to the part, so its length is read once.
                length = len(part)
                parts.append(part[start:length])
                start = max(0, start - length)
        return b"".join(parts)

    def log(self) -> bytes:
        return b"".join(bytes(output.stderr) for _, output in self._steps)


@contextmanager
def record_output(try_: BaseTry) -> Iterator[Recording]:
    """Yields a Recording of a try's output, and saves the transcript in pieces while the `with` block runs.

    If the block raises, the output so far is put in the store and referenced from `try_`, which the caller must save.
    """
    recording = Recording()
    has_ended = threading.Event()
    writer = threading.Thread(target=_write_pieces, args=(try_, recording, has_ended), daemon=True)
    writer.start()
    try:
        yield recording
    except BaseException:
        # Whatever ended the try matters more than a failure to keep its output.
        with suppress(Error, Fault, OSError):
            _store_output_so_far(try_, recording)
        raise
    finally:
        has_ended.set()
        writer.join(PIECE_SECONDS)


def delete_pieces(try_: BaseTry) -> None:
    """Deletes the transcript pieces of a try that has been saved with its whole transcript."""
    if isinstance(try_, Try) and try_.transcript:
        with suppress(Error):
            try_.pieces.all().delete()


def _store_output_so_far(try_: BaseTry, recording: Recording) -> None:
    transcript = recording.transcript()
    log = recording.log()
    # If the try's benchmark has been deleted, nothing would ever remove the files.
    if (transcript or log) and type(try_)._default_manager.filter(pk=try_.pk).exists():
        try_.transcript = storage.put(transcript)
        try_.log = storage.put(log)


def _write_pieces(try_: BaseTry, recording: Recording, has_ended: threading.Event) -> None:
    # Nobody is shown a probe's transcript.
    if not isinstance(try_, Try):
        return
    bytes_written = 0
    while not has_ended.wait(PIECE_SECONDS):
        if content := recording.transcript(bytes_written):
            with suppress(Error):
                TranscriptPiece.objects.create(go=try_, content=content)
                bytes_written += len(content)
            connection.close()
