"""Records what a release stores, for the upgrade tests. Run it once for each released format, and commit the result.

    python -m tests.upgrade.record COMMIT tests/upgrade/format-N

It runs the release's own code on SQLite and on PostgreSQL, and writes three files for each database:

    DATABASE-data.zip      the data folder, and for PostgreSQL a dump of the database
    DATABASE-backup.zip    what `fullbench backup` wrote
    DATABASE-expected.json what the release reported, which later releases must report too

Every key in them is made up, or was generated for this site alone.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path

import django

os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
django.setup()

from tests.support import calc, servers  # noqa: E402
from tests.support.cli import Cli  # noqa: E402
from tests.support.users import ROOT  # noqa: E402
from tests.upgrade.sites import DUMP, EVALUATE, PROVIDER_KEY, RUN  # noqa: E402


def record(release, database, out, scratch):
    """Fills a new site through the release's command line, and saves what it stored."""
    calc.make(scratch / "mirrors")
    cli = Cli(scratch / "data", scratch / "mirrors")
    cli.env |= {"PYTHONPATH": str(release), "DJANGO_SETTINGS_MODULE": "fullbench.settings"}
    with servers.postgres() if database == "postgresql" else nullcontext() as server:
        if server:
            cli.env["DATABASE_URL"] = server.url
        expected = fill_site(cli, scratch)
        cli.json("backup", out / f"{database}-backup.zip")
        if server:
            dump = ["pg_dump", "--no-owner", "--inserts", "--file", cli.data / DUMP, server.url]
            subprocess.run(dump, check=True)
    shutil.make_archive(out / f"{database}-data", "zip", cli.data)
    (out / f"{database}-expected.json").write_text(json.dumps(expected, indent=1) + "\n")


def fill_site(cli, scratch):
    """Makes a published benchmark, a private one with an evaluation, and an imported one. Returns their reports."""
    cli.json("mine", calc.URL, "--name", "calc", "--since", "2026-01-01")
    cli.json("draft", "calc")
    cli.json("approve", "calc", "--all")
    cli.json("validate", "calc")
    cli.json("freeze", "calc")
    cli.json(*RUN)
    cli.json("publish", "calc", "--address", "calc", "--title", "Calc")

    cli.json("mine", calc.URL, "--name", "ours", "--since", "2026-01-01", "--private")
    cli.json("validate", "ours")
    evaluation = cli.json(*EVALUATE, "--yes")

    cli.json("export", "calc", "--format", "harbor", "--out", scratch / "exported")
    cli.json("import", scratch / "exported", "--name", "imported")

    cli.json("key", "openai", stdin=PROVIDER_KEY)
    return {"report": cli.json("report", "calc"), "evaluation": evaluation}


def main(commit, out):
    out = Path(out).resolve()
    out.mkdir()
    with tempfile.TemporaryDirectory() as release:
        archive = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", release], input=archive, check=True)
        for database in ("sqlite", "postgresql"):
            with tempfile.TemporaryDirectory() as scratch:
                record(Path(release), database, out, Path(scratch))


if __name__ == "__main__":
    main(*sys.argv[1:])
