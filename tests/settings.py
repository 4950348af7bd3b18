"""The product's settings for tests, without any key, data or setting of the person who runs them."""

import atexit
import os
import re
import shutil
import tempfile

import platformdirs

for name in list(os.environ):
    if re.match(
        r"FULLBENCH_|OPENAI_|ANTHROPIC_|OPENROUTER_|CLAUDE|CODEX_|COPILOT_|AWS_|AZURE_|GH_|GIT(HUB|LAB)_TOKEN|(DATABASE|EMAIL)_URL$",
        name,
    ):
        del os.environ[name]

_data = tempfile.mkdtemp(prefix="fullbench-tests-")
atexit.register(shutil.rmtree, _data, ignore_errors=True)
os.environ["FULLBENCH_DATA_DIR"] = _data
os.environ["FULLBENCH_CACHE_DIR"] = os.environ.get("TEST_CACHE_DIR") or platformdirs.user_cache_dir("fullbench-tests")
os.environ["FULLBENCH_SLOTS"] = "2"
os.environ["FULLBENCH_LORE_URL"] = ""
# Only a test that asks for an engine gets one, and none pulls an image.
os.environ.setdefault("TEST_DOCKER_HOST", os.environ.get("DOCKER_HOST", ""))
os.environ["FULLBENCH_SANDBOX"] = os.environ.get("TEST_SANDBOX", "")
os.environ["DOCKER_HOST"] = (
    os.environ["TEST_DOCKER_HOST"] if os.environ["FULLBENCH_SANDBOX"] else f"unix://{_data}/none"
)
os.environ["FULLBENCH_DOCKER_BASE"] = "registry.invalid/debian"
os.environ["DATABASE_URL"] = os.environ.get("TEST_DATABASE_URL", "")

from fullbench.settings import *  # noqa: E402, F403
from fullbench.settings import DATABASES  # noqa: E402

# Quick, for the tests' own process. The commands that they start hash as the product does.
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]

if not os.environ.pop("DATABASE_URL"):
    # A file, because jobs run in threads.
    DATABASES["default"]["TEST"] = {"NAME": f"{_data}/test.sqlite3"}
