"""Running shell scripts in a sandbox, and finding the processes that they leave."""

import uuid

import psutil

from sandboxes.protocol import Command


def sh(sandbox, script, **options):
    return sandbox.run(Command(["sh", "-c", script], **options))


def unique_duration():
    """Returns a number of seconds that no other process sleeps for, by which a test can find its own `sleep`."""
    return f"600.{uuid.uuid4().int % 10**9}"


def survivors(argument):
    """Returns the running processes that have this among their arguments."""
    return [process for process in psutil.process_iter(["cmdline"]) if argument in (process.info["cmdline"] or [])]


def sleepers(duration):
    return [process for process in survivors(duration) if process.info["cmdline"][0] == "sleep"]
