"""Our end of the one stream that the engine gives us to a container. keeper.pl is the other.

A frame is a letter, a channel and a length, and then that many bytes. Channels 0, 1 and 2 are a command's standard
streams, and each later one is a connection to one of its ports.

    R  run this command         S  stop it                            E  it has ended, and every process is gone
    O  a connection was opened  D  data, or with none the end of it   A  so many bytes of data have been passed on
    H  so many seconds have passed by the container's clock; sent each second, and as the command ends

Neither end sends more than a window of a channel's data before it hears an A, so a slow reader holds up no other.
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
from pathlib import Path
from typing import Any

from fullbench.util.text import tail
from sandboxes.protocol import SandboxFault

Sink = Callable[[bytes], object]

_WINDOW = 2**19
_CHUNK = 2**17
_FRAME = struct.Struct(">cII")
# The engine wraps what a container prints in frames of its own: the stream's number, and a length.
_ENGINE_FRAME = struct.Struct(">BxxxI")
# A command's input may be a file or a terminal. epoll takes no file, and macOS's poll no terminal.
_Selector = selectors.PollSelector if sys.platform == "linux" else selectors.SelectSelector


class Link:
    """For one thread. The keeper always reads, so sending never waits on what we have yet to receive."""

    def __init__(self, stream: socket.socket) -> None:
        self.stream = stream
        self._wrapped, self._frames, self._complaints = bytearray(), bytearray(), bytearray()

    def send(self, kind: bytes, channel: int = 0, data: bytes = b"") -> None:
        try:
            self.stream.sendall(_FRAME.pack(kind, channel, len(data)) + data)
        except OSError as error:
            raise self._lost() from error

    def receive(self) -> Iterator[tuple[bytes, int, bytes]]:
        try:
            chunk = self.stream.recv(2**20)
        except OSError as error:
            raise self._lost() from error
        if not chunk:
            raise self._lost()
        self._wrapped += chunk
        for (number,), data in _whole(_ENGINE_FRAME, self._wrapped):
            (self._frames if number == 1 else self._complaints).extend(data)
        for (kind, channel), data in _whole(_FRAME, self._frames):
            yield kind, channel, data

    def _lost(self) -> SandboxFault:
        said = tail(bytes(self._complaints), 500)
        return SandboxFault(f"The Docker engine stopped, or the container was ended from outside. {said}".strip())


def _whole(header: struct.Struct, buffer: bytearray) -> Iterator[tuple[list[Any], bytes]]:
    """Takes each whole frame off the buffer."""
    while len(buffer) >= header.size:
        *fields, length = header.unpack_from(buffer)
        if len(buffer) < (end := header.size + length):
            return
        data = bytes(buffer[header.size : end])
        del buffer[:end]
        yield fields, data


@dataclass
class _Connection:
    socket: socket.socket
    waiting: bytearray = field(default_factory=bytearray)
    has_ended: bool = False


class Conversation:
    """One command's streams and connections."""

    def __init__(self, link: Link, stdin: int, sinks: Sequence[Sink], ports: Mapping[int, Path]) -> None:
        self._link, self._sinks, self._ports = link, sinks, ports
        # What is still read from, and how much more of it may be sent.
        self._sources, self._credit = {0: stdin}, {0: _WINDOW}
        self._connections: dict[int, _Connection] = {}
        self.ending: str | None = None
        self.started = self.heard = time.monotonic()
        # How long the command has run, and the longest that word of it has taken to reach us.
        self.seconds = self.lag = 0.0

    def carry(self, seconds: float) -> None:
        """Moves whatever can move, after waiting that long for something to."""
        with _Selector() as selector:
            selector.register(self._link.stream, selectors.EVENT_READ)
            for channel in {*self._sources, *self._connections}:
                if events := self._wanted(channel):
                    fd = self._connections[channel].socket if channel else self._sources[0]
                    selector.register(fd, events, channel)
            ready = selector.select(seconds)
        for key, events in ready:
            if key.data is None:
                for frame in self._link.receive():
                    self._hear(*frame)
                self.heard = time.monotonic()
            elif events & selectors.EVENT_READ and key.data in self._sources:
                self._pass_in(key.data)
        for channel in list(self._connections):
            self._pass_out(channel)

    def close(self) -> None:
        for connection in self._connections.values():
            connection.socket.close()

    def _wanted(self, channel: int) -> int:
        reads = channel in self._sources and self._credit[channel] > 0
        writes = channel in self._connections and bool(self._connections[channel].waiting)
        return reads * selectors.EVENT_READ | writes * selectors.EVENT_WRITE

    def _hear(self, kind: bytes, channel: int, data: bytes) -> None:
        if kind == b"H":
            self.seconds = float(data)
            self.lag = max(self.lag, time.monotonic() - self.started - self.seconds)
        elif kind == b"E":
            self.ending = data.decode()
        elif kind == b"O":
            self._connect(channel, self._ports[int(data)])
        elif kind == b"A":
            if channel in self._credit:
                self._credit[channel] += int.from_bytes(data)
        elif channel in self._connections:
            self._connections[channel].waiting += data
            self._connections[channel].has_ended = not data
        elif data:
            self._sinks[channel - 1](data)
            self._acknowledge(channel, len(data))

    def _connect(self, channel: int, path: Path) -> None:
        connection = socket.socket(socket.AF_UNIX)
        # One that is refused then reads as ended.
        with suppress(OSError):
            connection.connect(str(path))
        connection.setblocking(False)
        self._connections[channel] = _Connection(connection)
        self._sources[channel], self._credit[channel] = connection.fileno(), _WINDOW

    def _pass_in(self, channel: int) -> None:
        try:
            data = os.read(self._sources[channel], _CHUNK)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        self._link.send(b"D", channel, data)
        self._credit[channel] -= len(data)
        if not data:
            del self._sources[channel], self._credit[channel]

    def _pass_out(self, channel: int) -> None:
        connection = self._connections[channel]
        if connection.waiting:
            try:
                sent = connection.socket.send(connection.waiting)
            except BlockingIOError:
                return
            except OSError:
                sent = len(connection.waiting)
            del connection.waiting[:sent]
            self._acknowledge(channel, sent)
        if connection.has_ended and not connection.waiting:
            with suppress(OSError):
                connection.socket.shutdown(socket.SHUT_WR)
            if channel not in self._sources:
                self._connections.pop(channel).socket.close()

    def _acknowledge(self, channel: int, length: int) -> None:
        self._link.send(b"A", channel, length.to_bytes(4))
