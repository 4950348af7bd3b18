"""Running real package managers in a build's sandbox."""

from sandboxes.builds import environments, indexes
from sandboxes.network import certificates
from sandboxes.recipes.node.dependencies import DEFAULT_NODE
from sandboxes.recipes.python.dependencies import UV_TOOLCHAIN
from sandboxes.recipes.python.interpreters import DEFAULT_TOOLCHAIN

TOOLCHAINS = [DEFAULT_TOOLCHAIN, UV_TOOLCHAIN, f"nodejs={DEFAULT_NODE}"]
UV_INSTALL = "UV_HTTP_RETRIES=0 uv pip install -q --no-cache --python /opt/python/bin/python --target /tmp/got"
NPM_INSTALL = "npm install --no-audit --no-update-notifier --fetch-retries=0"


def run_build(script):
    """Runs a build that trusts the tests' own HTTPS indexes, and returns what it wrote to /out/result."""
    trusting = indexes.Indexes(authority=certificates.authority())
    with indexes.use_indexes(trusting), environments.run_online_build("base", TOOLCHAINS, {}, script) as sandbox:
        return (sandbox.read("result", 2**20) or b"").decode()
