"""`fullbench web`: runs the web server, with no worker."""

import sys
import threading
from typing import Any

from django.conf import settings
from django.core.management.base import CommandParser

from fullbench.cli import base
from fullbench.host import site
from fullbench.operations.cleanup import janitor
from fullbench.operations.doctor import deployment
from fullbench.web import asgi_server
from fullbench.workspaces.local import sign_in_link


class Command(base.Command):
    help = "Run the site alone."
    is_service = True

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--port", type=base.whole_number(0, 65535), default=site.DEFAULT_PORT, help="default: %(default)s"
        )
        parser.add_argument("--host", default="127.0.0.1", help="the address to listen on; default: %(default)s")

    def act(self, **options: Any) -> None:
        deployment.require_keys()
        with asgi_server.serve_in_thread(site.listen(options["host"], options["port"])):
            link = sign_in_link()
            self.terminal.say_or_log(f"Fullbench is at {site.origin()}")
            # The link signs a superuser in, so it stays out of a public site's logs.
            if not settings.ORIGIN or sys.stdout.isatty():
                self.terminal.say(f"Sign in (this link works once): {link}")
            self.terminal.result({"url": site.origin(), "sign_in": link})
            self.run_until_stopped()

    def run_until_stopped(self) -> None:
        """Cleans this machine's cache in the background, and blocks until a stop signal, while the site is served.

        `fullbench serve` overrides this method to run a worker.
        """
        # The site reads repositories too, so even a host with no worker has a cache to clean.
        stop = threading.Event()
        janitor.start(stop, prunes=False)
        asgi_server.wait_for_stop_signal()
        stop.set()
