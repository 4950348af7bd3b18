"""Our end of the one stream that the engine gives us to a container. keeper.pl is the other end.

A frame is a letter (see FrameKind), a channel and a length, and then that many bytes. Channels 0, 1 and 2 are a
command's standard streams, and each later one is a connection to one of its ports.

Neither end sends more than a window of a channel's data before it is acknowledged, so a slow reader holds up no other.
"""

import os
import selectors
import socket
import struct
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from typing import Any

from fullbench.util.text import tail
from sandboxes.protocol import SandboxFault

Sink = Callable[[bytes], object]

_WINDOW_BYTES = 2**19
_CHUNK_BYTES = 2**17
_FRAME = struct.Struct(">cII")
# The engine wraps what a container prints in frames of its own: the stream's number, and a length.
_ENGINE_FRAME = struct.Struct(">BxxxI")
# A command's input may be a file or a terminal. epoll takes no file, and macOS's poll no terminal.
_Selector = selectors.PollSelector if sys.platform == "linux" else selectors.SelectSelector


class FrameKind(bytes, Enum):
    """The kinds of message between Fullbench and a container's first process, keeper.pl. Each is one letter."""

    # To the keeper: run this command.
    RUN = b"R"
    # To the keeper: stop the command.
    STOP = b"S"
    # From the keeper: the command has ended, and every process is gone.
    ENDED = b"E"
    # From the keeper: a connection to this port was opened.
    OPENED = b"O"
    # From the keeper, each second and as the command ends: so many seconds have passed by the container's clock.
    HEARTBEAT = b"H"
    # Either way: a channel's data. An empty frame ends the data.
    DATA = b"D"
    # Either way: so many bytes of a channel's data have been passed on.
    ACKNOWLEDGE = b"A"


class Link:
    """The framed stream to a container's first process, keeper.pl. Only one thread may use a link.

    keeper.pl always reads its input, so sending never blocks on data that we have yet to receive.
    """

    def __init__(self, stream: socket.socket) -> None:
        self.stream = stream
        self._engine_frames = bytearray()
        self._frames = bytearray()
        self._keeper_stderr = bytearray()

    def send(self, kind: FrameKind, channel: int = 0, data: bytes = b"") -> None:
        try:
            self.stream.sendall(_FRAME.pack(kind.value, channel, len(data)) + data)
        except OSError as error:
            raise self._connection_lost() from error

    def receive(self) -> Iterator[tuple[bytes, int, bytes]]:
        """Reads from the stream once, and yields the kind, channel and data of each frame that is now complete."""
        try:
            chunk = self.stream.recv(2**20)
        except OSError as error:
            raise self._connection_lost() from error
        if not chunk:
            raise self._connection_lost()
        self._engine_frames += chunk
        for (number,), data in _take_frames(_ENGINE_FRAME, self._engine_frames):
            (self._frames if number == 1 else self._keeper_stderr).extend(data)
        for (kind, channel), data in _take_frames(_FRAME, self._frames):
            yield kind, channel, data

    def _connection_lost(self) -> SandboxFault:
        stderr = tail(bytes(self._keeper_stderr), 500)
        return SandboxFault(f"The Docker engine stopped, or the container was ended from outside. {stderr}".strip())


def _take_frames(header: struct.Struct, buffer: bytearray) -> Iterator[tuple[list[Any], bytes]]:
    """Removes each complete frame from the buffer, and yields its header's fields and its data.

    A frame is a header in the format `header`, followed by as many bytes as the header's last field says. That
    length is not among the fields yielded.
    """
    while len(buffer) >= header.size:
        *fields, length = header.unpack_from(buffer)
        if len(buffer) < (end := header.size + length):
            return
        data = bytes(buffer[header.size : end])
        del buffer[:end]
        yield fields, data


@dataclass
class _Connection:
    """The host's end of a connection that a command opened to one of its ports."""

    socket: socket.socket
    unsent: bytearray = field(default_factory=bytearray)
    has_ended: bool = False


class CommandStreams:
    """Carries the standard streams and port connections of one running command between its container and the host.

    It also records the command's running time and, once the command has ended, its exit report.
    """

    def __init__(self, link: Link, stdin: int, sinks: Sequence[Sink], ports: Mapping[int, Path]) -> None:
        self._link = link
        self._sinks = sinks
        self._ports = ports
        # By channel: the file descriptor that is still read from, and how many more of its bytes may be sent.
        self._sources = {0: stdin}
        self._credit = {0: _WINDOW_BYTES}
        self._connections: dict[int, _Connection] = {}
        # Once the command has ended: its exit code, the free bytes on disk and the limit that it passed, if any.
        self.exit_report: str | None = None
        self.started = self.last_heard = time.monotonic()
        # How long the command has run, by the container's clock.
        self.seconds = 0.0
        # The longest that a heartbeat has taken to reach us.
        self.lag = 0.0

    def pump(self, seconds: float) -> None:
        """Waits up to `seconds` for data, and moves whatever is ready in either direction."""
        with _Selector() as selector:
            selector.register(self._link.stream, selectors.EVENT_READ)
            for channel in {*self._sources, *self._connections}:
                if events := self._wanted_events(channel):
                    fd = self._connections[channel].socket if channel else self._sources[0]
                    selector.register(fd, events, channel)
            ready = selector.select(seconds)
        for key, events in ready:
            if key.data is None:
                for frame in self._link.receive():
                    self._handle_frame(*frame)
                self.last_heard = time.monotonic()
            elif events & selectors.EVENT_READ and key.data in self._sources:
                self._send_to_container(key.data)
        for channel in list(self._connections):
            self._send_to_host(channel)

    def close(self) -> None:
        for connection in self._connections.values():
            connection.socket.close()

    def _wanted_events(self, channel: int) -> int:
        reads = channel in self._sources and self._credit[channel] > 0
        writes = channel in self._connections and bool(self._connections[channel].unsent)
        return reads * selectors.EVENT_READ | writes * selectors.EVENT_WRITE

    def _handle_frame(self, kind: bytes, channel: int, data: bytes) -> None:
        if kind == FrameKind.HEARTBEAT:
            self.seconds = float(data)
            self.lag = max(self.lag, time.monotonic() - self.started - self.seconds)
        elif kind == FrameKind.ENDED:
            self.exit_report = data.decode()
        elif kind == FrameKind.OPENED:
            self._connect(channel, self._ports[int(data)])
        elif kind == FrameKind.ACKNOWLEDGE:
            if channel in self._credit:
                self._credit[channel] += int.from_bytes(data)
        elif channel in self._connections:
            self._connections[channel].unsent += data
            self._connections[channel].has_ended = not data
        elif data:
            self._sinks[channel - 1](data)
            self._acknowledge(channel, len(data))

    def _connect(self, channel: int, path: Path) -> None:
        connection = socket.socket(socket.AF_UNIX)
        # A connection that is refused then reads as ended.
        with suppress(OSError):
            connection.connect(str(path))
        connection.setblocking(False)
        self._connections[channel] = _Connection(connection)
        self._sources[channel] = connection.fileno()
        self._credit[channel] = _WINDOW_BYTES

    def _send_to_container(self, channel: int) -> None:
        try:
            data = os.read(self._sources[channel], _CHUNK_BYTES)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        self._link.send(FrameKind.DATA, channel, data)
        self._credit[channel] -= len(data)
        if not data:
            del self._sources[channel], self._credit[channel]

    def _send_to_host(self, channel: int) -> None:
        connection = self._connections[channel]
        if connection.unsent:
            try:
                sent = connection.socket.send(connection.unsent)
            except BlockingIOError:
                return
            except OSError:
                sent = len(connection.unsent)
            del connection.unsent[:sent]
            self._acknowledge(channel, sent)
        if connection.has_ended and not connection.unsent:
            with suppress(OSError):
                connection.socket.shutdown(socket.SHUT_WR)
            if channel not in self._sources:
                self._connections.pop(channel).socket.close()

    def _acknowledge(self, channel: int, length: int) -> None:
        self._link.send(FrameKind.ACKNOWLEDGE, channel, length.to_bytes(4))
