"""Runs a real SMTP server on loopback, and keeps the messages that it receives."""

import re
import socket
from contextlib import contextmanager
from email import message_from_bytes, policy

from aiosmtpd.controller import Controller


class MailServer:
    """An SMTP server that can be stopped and started. It refuses an address such as 550@example.org with that code."""

    def __init__(self):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._port = free.getsockname()[1]
        self.url = f"smtp://127.0.0.1:{self._port}"
        self.messages = []
        self._controller = None

    async def handle_RCPT(self, server, session, envelope, address, options):
        envelope.rcpt_tos.append(address)
        return f"{code[0]} Not for this one" if (code := re.match(r"[45]\d\d(?=@)", address)) else "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.messages.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"

    def start(self):
        self._controller = Controller(self, "127.0.0.1", self._port, ready_timeout=30, server_hostname="localhost")
        self._controller.start()

    def stop(self):
        if self._controller:
            self._controller.stop()
        self._controller = None

    def to(self, address):
        return [message for message in self.messages if message["To"] == address]


@contextmanager
def smtp_server():
    server = MailServer()
    server.start()
    try:
        yield server
    finally:
        server.stop()


def link_in(body):
    return re.search(r"http://\S+/\S+", body)[0]
