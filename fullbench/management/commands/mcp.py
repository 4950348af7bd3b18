import asyncio
import threading
from contextlib import nullcontext
from typing import Any

from django.core.management.base import CommandParser

from fullbench.cli import base
from fullbench.operations import supervisor
from fullbench.util import env_vars
from fullbench.workspaces import api_tokens
from fullbench.workspaces.local import local_member


class Command(base.Command):
    help = "Offer the agent tools over MCP on stdin and stdout, with workers to do what they start."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--no-workers", action="store_true", help="leave the work to `serve` or `worker`")

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> CommandParser:
        epilog = "It acts as the local workspace's owner, or as the API token in FULLBENCH_TOKEN."
        return super().create_parser(prog_name, subcommand, epilog=epilog, **kwargs)

    def act(self, **options: Any) -> None:
        # The SDK is slow to load, and `fullbench --help` loads every command.
        from fullbench.agent_api import mcp_server

        # One that came out empty is refused, so that it does not give the owner's powers.
        name = "FULLBENCH_TOKEN"
        token = (
            api_tokens.as_pasted(env_vars.text(name), env_vars.source_variable(name))
            if env_vars.is_given(name)
            else None
        )

        def find_caller() -> api_tokens.Caller:
            return (
                api_tokens.Caller(local_member(), tuple(api_tokens.SCOPES))
                if token is None
                else api_tokens.authenticate(token)
            )

        find_caller()
        with nullcontext() if options["no_workers"] else supervisor.beside():
            # Nothing can interrupt its read of stdin, so this thread is kept free to hear a signal.
            serve = threading.Thread(target=asyncio.run, args=(mcp_server.serve_stdio(find_caller),), daemon=True)
            serve.start()
            serve.join()
