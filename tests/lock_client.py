"""Writes the lock of a shipped client, from its manifest.

.venv/bin/python -m tests.lock_client NAME
"""

import os
import sys
from pathlib import Path

import django

SHIPPED = Path(__file__).parent.parent / "sandboxes/clients/manifests/shipped"


def main(name):
    lock_file = SHIPPED / f"{name}.lock"
    # Importing the clients reads every manifest's lock, so a new one needs a file to start with.
    lock_file.touch()
    os.environ["DJANGO_SETTINGS_MODULE"] = "fullbench.settings"
    django.setup()
    from sandboxes.clients.manifests import client, packages

    package = packages.lock(client.build_package(client.load_shipped()[name].manifest))
    lock_file.write_text(package.pypi_lock or package.npm_lock)


if __name__ == "__main__":
    main(sys.argv[1])
