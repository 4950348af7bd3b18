"""`fullbench mcp`: serves the agent tools over MCP on stdin and stdout, and by default also runs a worker."""

import asyncio
import os
import signal
import threading
from contextlib import nullcontext
from functools import partial
from typing import Any

from django.core.management.base import CommandParser

from fullbench.cli import base
from fullbench.operations import supervisor
from fullbench.util import env_vars
from fullbench.workspaces import api_tokens
from fullbench.workspaces.local import local_member

_TOKEN_VARIABLE = "FULLBENCH_TOKEN"


class Command(base.Command):
    help = "Offer the agent tools over MCP on stdin and stdout, with workers to do what they start."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--no-workers", action="store_true", help="leave the work to `serve` or `worker`")

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> CommandParser:
        epilog = f"It acts as the local workspace's owner, or as the API token in {_TOKEN_VARIABLE}."
        return super().create_parser(prog_name, subcommand, epilog=epilog, **kwargs)

    def act(self, **options: Any) -> None:
        # The SDK is slow to load, and `fullbench --help` loads every command.
        from fullbench.agent_api import mcp_server

        find_caller = partial(_find_caller, _token_from_environment())
        # A bad token is refused now, and not at the first call.
        find_caller()
        # Nothing can interrupt the server's read of stdin, so the main thread stays free to receive a signal.
        server = threading.Thread(target=asyncio.run, args=(mcp_server.serve_stdio(find_caller),), daemon=True)
        try:
            with nullcontext() if options["no_workers"] else supervisor.run_in_background():
                server.start()
                # A signal that reaches another thread does not end this wait. Its handler runs when the wait times out.
                while server.is_alive():
                    server.join(0.2)
        except KeyboardInterrupt:
            # The workers have stopped, but the server's threads have not, and Python's own shutdown can hang on them.
            os._exit(128 + signal.SIGINT)


def _token_from_environment() -> str | None:
    """Returns the API token that FULLBENCH_TOKEN supplies, or None if that environment variable is not set.

    A variable that is set but empty is refused, so that it cannot grant the access of the local workspace's owner.
    """
    if not env_vars.is_set(_TOKEN_VARIABLE):
        return None
    return api_tokens.parse_pasted_token(env_vars.text(_TOKEN_VARIABLE), env_vars.source_variable(_TOKEN_VARIABLE))


def _find_caller(token: str | None) -> api_tokens.Caller:
    if token is None:
        return api_tokens.Caller(local_member(), tuple(api_tokens.SCOPES))
    return api_tokens.authenticate(token)
