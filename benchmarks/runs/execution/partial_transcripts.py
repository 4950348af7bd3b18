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
    def __init__(self) -> None:
        self._steps: list[tuple[bytes, CommandOutput]] = []

    def start_step(self, heading: bytes) -> CommandOutput:
        """Returns where the step's output is to be collected. In a pipeline, `heading` is the line that names it."""
        self._steps.append((b"\n" + heading if self._steps else heading, output := CommandOutput()))
        return output

    def transcript(self, start: int = 0) -> bytes:
        """Returns the transcript so far, from that byte on."""
        parts = []
        for part in [part for heading, output in self._steps for part in (heading, output.stdout)]:
            length = len(part)
            parts.append(part[start:length])
            start = max(0, start - length)
        return b"".join(parts)

    def log(self) -> bytes:
        return b"".join(bytes(output.stderr) for _, output in self._steps)


@contextmanager
def recorded(go: BaseTry) -> Iterator[Recording]:
    """If the block raises, it gives the go the transcript and the log that there were. The caller saves the go."""
    recording, ended = Recording(), threading.Event()
    writer = threading.Thread(target=_write_pieces, args=(go, recording, ended), daemon=True)
    writer.start()
    try:
        yield recording
    except BaseException:
        # Whatever ended the try matters more than a failure to keep these.
        with suppress(Error, Fault, OSError):
            # If its benchmark has been deleted, nothing would ever remove the files.
            if (recording.transcript() or recording.log()) and type(go)._default_manager.filter(pk=go.pk).exists():
                go.transcript, go.log = storage.put(recording.transcript()), storage.put(recording.log())
        raise
    finally:
        ended.set()
        writer.join(PIECE_SECONDS)


def drop_pieces(go: BaseTry) -> None:
    """Removes the pieces of a go that has been saved with its whole transcript."""
    if isinstance(go, Try) and go.transcript:
        with suppress(Error):
            go.pieces.all().delete()


def _write_pieces(go: BaseTry, recording: Recording, ended: threading.Event) -> None:
    written = 0
    # Nobody is shown a probe's transcript.
    while isinstance(go, Try) and not ended.wait(PIECE_SECONDS):
        if content := recording.transcript(written):
            with suppress(Error):
                TranscriptPiece.objects.create(go=go, content=content)
                written += len(content)
            connection.close()
