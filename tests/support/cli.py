"""Runs the installed `fullbench` command as a person or a script would."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil
import psycopg

FULLBENCH = str(Path(sys.executable).with_name("fullbench"))
_QUEUE_RUN = """
import sys, django
django.setup()
from benchmarks.runs import models
from benchmarks.runs.launch import launcher, orders
from fullbench.workspaces.local import local_member
version = models.Version.objects.filter(benchmark__name=sys.argv[1]).latest("pk")
launcher.start_run(local_member(), version, orders.Order(sys.argv[4:], int(sys.argv[2]), int(sys.argv[3]) or None))
"""


class Cli:
    """The command line, on a data folder of its own and with github.com read from a local folder."""

    def __init__(self, data, mirrors, program=FULLBENCH):
        self.data = Path(data)
        self.mirrors = Path(mirrors)
        self.program = program
        # The start of each command, if it runs on another host.
        self.inside = []
        self.env = {
            "FULLBENCH_DATA_DIR": str(data),
            "FULLBENCH_GIT_MIRRORS": f"https://github.com/={self.mirrors.as_uri()}/",
        }

    def options(self, **env):
        return {"env": {**os.environ, **self.env, **env}, "cwd": self.data.parent, "text": True}

    def run(self, *args, status=0, stdin="", **env):
        done = subprocess.run(
            [*self.inside, self.program, *map(str, args)], input=stdin, capture_output=True, **self.options(**env)
        )
        assert "Traceback (most" not in done.stderr, done.stderr
        assert done.returncode == status, f"{done.stdout}\n{done.stderr}"
        return done

    def json(self, *args, **options):
        """Runs a command with --json, and returns what it printed."""
        return json.loads(self.run(args[0], "--json", *args[1:], **options).stdout)

    def refusal(self, *args, status=1, **options):
        """Runs a command that must be refused, and returns its error."""
        return self.json(*args, status=status, **options)["error"]

    @contextmanager
    def background(self, *args, stderr=None, **env):
        """Runs a command until the block ends, and yields its process."""
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": stderr}
        if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
            # A shell starts its background jobs deaf to Ctrl-C, and their children would be too.
            signal.signal(signal.SIGINT, signal.default_int_handler)
        with subprocess.Popen([*self.inside, self.program, *map(str, args)], **pipes, **self.options(**env)) as process:
            try:
                yield process
            finally:
                process.send_signal(signal.SIGTERM)
                process.wait(60)

    @contextmanager
    def signed_in(self):
        """Serves the site, and yields an HTTP client that is signed in to it."""
        with self.background("serve", "--port", 0, "--json") as process:
            started = first_json(process)
            with httpx.Client(base_url=started["url"], follow_redirects=True, timeout=60, trust_env=False) as client:
                client.get(started["sign_in"])
                yield client

    def queue_run(self, name, *entrants, repetitions=3, budget_dollars=0):
        """Starts a run as the page does, and leaves its attempts to workers."""
        argv = [sys.executable, "-c", _QUEUE_RUN, name, str(repetitions), str(budget_dollars * 10**6), *entrants]
        subprocess.run(argv, check=True, **self.options(DJANGO_SETTINGS_MODULE="fullbench.settings"))

    def sql(self, query, *values):
        if url := self.env.get("DATABASE_URL"):
            with psycopg.connect(url, autocommit=True) as database:
                rows = database.execute(query.replace("?", "%s"), values or None)
                return rows.fetchall() if rows.description else []
        connection = sqlite3.connect(self.data / "fullbench.sqlite3", timeout=30, isolation_level=None)
        try:
            return connection.execute(query, values).fetchall()
        finally:
            connection.close()

    def grant(self, credits):
        columns = "workspace_id, kind, amount, subject, created_at"
        self.sql(f"INSERT INTO credits_entry ({columns}) VALUES (1, 'grant', ?, 'A test', '2026-01-01')", credits)

    def blob(self, digest):
        return (self.data / "files/blobs" / digest[:2] / digest).read_bytes()


def first_json(process):
    """Reads the first JSON object that a background command prints."""
    text = ""
    while not text.endswith("\n}\n"):
        line = process.stdout.readline()
        assert line, f"The command ended after: {text}"
        text += line
    return json.loads(text)


def eventually(condition, seconds=120):
    """Waits until the condition returns a true value, and returns that value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.1)
    return value


def is_alive(process):
    with suppress(psutil.Error):
        return process.is_running() and process.status() != "zombie"


@contextmanager
def path_with(program, script):
    """Yields a PATH on which a shell script stands in for a program, for any user."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chmod(folder, 0o755)
        Path(folder, program).write_text(f"#!/bin/sh\n{script}\n")
        Path(folder, program).chmod(0o755)
        yield f"{folder}:{os.environ['PATH']}"
